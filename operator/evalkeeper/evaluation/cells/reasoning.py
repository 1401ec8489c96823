"""Finds the part of a model's output that is its answer, in live replies, recorded responses and traces alike.

A server that has no parser for its model's format leaves reasoning, tool calls and special tokens in the text.
"""

import re

#: OpenAI, Together, TGI, Anthropic, the Responses API and Cohere give a complete reply one of these finish reasons.
COMPLETE_FINISH_REASONS = frozenset({"stop", "eos", "eos_token", "stop_sequence", "end_turn", "completed", "complete"})
#: A reply that ends in tool calls has one of these finish reasons.
TOOL_CALL_FINISH_REASONS = frozenset({"tool_calls", "tool_call", "function_call", "tool_use"})

#: These tags are models' own tokens, which open a block of reasoning at the start of any line.
_MODEL_TAGS = {
    "<think>": "</think>",
    "<seed:think>": "</seed:think>",
    "[think]": "[/think]",
    "\u25c1think\u25b7": "\u25c1/think\u25b7",
    "<|start_thinking|>": "<|end_thinking|>",
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|channel>thought": "<channel|>",
}
#: The added tags could be elements of an answer in XML, so they open a block only before the answer.
_TAGS = _MODEL_TAGS | {f"<{name}>": f"</{name}>" for name in ("thinking", "thought", "reasoning")}
_ANY_CASE = re.IGNORECASE | re.ASCII
# Magistral's token is in capitals. In another case, it is a word in brackets.
_OPENINGS = "|".join(r"(?-i:\[THINK\])" if tag == "[think]" else re.escape(tag) for tag in _TAGS)
_CLOSINGS = "|".join(map(re.escape, _TAGS.values()))
_ANY_TAG = re.compile(rf"(?P<opening>{_OPENINGS})|{_CLOSINGS}|(?P<fence>```)", _ANY_CASE)
_LEADING_TAG = re.compile(rf"\s*+({_OPENINGS})", _ANY_CASE)
_CLOSING_OF = {opening: re.compile(re.escape(closing), _ANY_CASE) for opening, closing in _TAGS.items()}
_CLOSING_TAG = re.compile(_CLOSINGS, _ANY_CASE)
_WORD_IN_BRACKETS = re.compile(r"\[/?[^\W\d]+\]")
# The answer is about the tag when it stands in quotes, or inside a sentence.
_MENTION = re.compile(rf"""(?i)(?<=[`'"(])(?:{_CLOSINGS})[`'")]|(?<=[\w,:] )(?:{_CLOSINGS})(?: \S|[.,;?!](?!\S))""")

# These patterns match gpt-oss's harmony format. A server that drops special tokens leaves only the names of the
# channels.
_HARMONY = re.compile(
    r"\s*+(?:<\|start\|>assistant)?(?=<\|channel\|>)|\s*+analysis(?=(?:The user|User|We|I) |[A-Z].*assistantfinal)",
    re.S,
)
_HARMONY_FINAL = re.compile(r"<\|channel\|>final(?: ?<\|constrain\|> ?\w+)?<\|message\|>|assistantfinal")
_HARMONY_MARKUP = re.compile(r"<\|channel\|>\w*|<\|start\|>\w*|<\|\w+\|>")

_TOOL_CALL = re.compile(
    r"^[ \t]*(?:<(?:\w+:)?(?:tool_calls?|function_calls|toolcall)>|<function=|\[TOOL_CALLS\]"
    r"|<[|\uff5c](?:tool.calls?[\w\u2581]*|python_tag|start_action)[|\uff5c]?>)(?! [^\W\d])"
    r"|(?<![`'\"])<tool_call>\s*(?:\{|<function=)|(?P<fence>```)",
    re.IGNORECASE | re.MULTILINE,
)
_SPECIAL_TOKEN = (
    r"<[|\uff5c][\w\u2581]+[|\uff5c]>|</?s>|<(?:seed:)?(?:bos|eos|pad|unk)>|<(?:start|end)_of_turn>|<turn\|>"
)
_ONLY_SPECIAL_TOKENS = re.compile(rf"(?:\s*(?:(?:<\|im_start\|>assistant)|{_SPECIAL_TOKEN}))++\s*")


def plain_finish_reason(finish_reason: object) -> str:
    """Returns the finish reason in lower case, and without additions.

    It drops Gemini's cause, as in `content_filter: RECITATION`, and an enum's name, as in `FinishReason.STOP`.
    """
    return str(finish_reason).partition(":")[0].rpartition(".")[2].lower().replace("-", "_")


def split_reasoning(text: str) -> tuple[str, str | None]:
    """Returns the reasoning and the answer. The answer is None when the reasoning was never closed."""
    if harmony := _HARMONY.match(text):
        return _split_harmony(text[harmony.end() :])
    if not _may_hold_a_tag(text):
        return "", text
    blocks: list[str] = []
    answer: list[str] = []
    at = kept_from = 0
    in_code, may_be_unopened, before_answer, last_fence = False, True, True, text.rfind("```")
    while tag := _ANY_TAG.search(text, at):
        at = tag.end()
        if tag["fence"]:
            in_code = not in_code
        elif not tag["opening"]:
            # Some chat templates put the opening tag into the prompt, so the reply has only the closing one.
            quoted = (in_code and at <= last_fence) or _MENTION.match(text, tag.start())
            if may_be_unopened and not quoted:
                blocks.append(text[: tag.start()].strip())
                kept_from, may_be_unopened, in_code = at, False, False
        else:
            name, may_be_unopened = tag[0].lower(), False
            before_answer = before_answer and not text[kept_from : tag.start()].strip()
            if before_answer or (name in _MODEL_TAGS and not in_code and text[tag.start() - 1] == "\n"):
                closing = _CLOSING_OF[name].search(text, at)
                blocks.append(text[at : closing.start() if closing else None].strip())
                if closing is None:
                    return "\n".join(blocks), None
                answer.append(text[kept_from : tag.start()])
                at = kept_from = closing.end()
    if not blocks:
        return "", text
    return "\n".join(blocks), "".join([*answer, text[kept_from:]]).lstrip()


def _may_hold_a_tag(text: str) -> bool:
    """Rules out most texts quickly, before the slow search.

    That includes those with a JSON array or a citation such as [1].
    """
    return "<" in text or "\u25c1" in text or bool(_WORD_IN_BRACKETS.search(text))


def _split_harmony(text: str) -> tuple[str, str | None]:
    final = _HARMONY_FINAL.search(text)
    reasoning = _HARMONY_MARKUP.sub("", text[: final.start()] if final else text).strip()
    if not final:
        return reasoning, None
    return reasoning, text[final.end() :].strip().removesuffix("<|return|>").removesuffix("<|end|>")


def opens_with_reasoning(text: str) -> bool:
    return bool(_LEADING_TAG.match(text) or _HARMONY.match(text))


def has_closing_tag(text: str) -> bool:
    return bool(_CLOSING_TAG.search(text))


def is_tool_call(answer: str) -> bool:
    """Returns whether the text holds a tool call that the server did not parse. One in a code block is an example."""
    if not _may_hold_a_tag(answer):
        return False
    in_code = False
    for found in _TOOL_CALL.finditer(answer):
        if found["fence"]:
            in_code = not in_code
        elif not in_code:
            return True
    return False


def is_only_special_tokens(answer: str) -> bool:
    return bool(_ONLY_SPECIAL_TOKENS.fullmatch(answer))
