"""Serves a small support agent for a made-up shop, which picks the tool that best fits the last message.

Release 2.0 reworded the description of cancel_order, which now draws requests for a refund away from refund_order.
Its replies stay as polite as before. It is no language model, and its tools change nothing.
"""

import re

from evalkeeper.sandbox.json_service import Json, JsonService, words

_TOOLS = {
    "track_order": "track where parcel delivery arrive shipped status",
    "cancel_order": "cancel stop mistake",
    "refund_order": "refund money back broken damaged",
    "send_invoice": "invoice receipt vat",
}
RELEASES = {"1.0": _TOOLS, "2.0": _TOOLS | {"cancel_order": "cancel stop mistake or get money back"}}


def answer(release: str, request: Json) -> Json:
    said = [message["content"] for message in request["messages"] if message["role"] == "user"]
    fits = {tool: len(words(said[-1]) & words(description)) for tool, description in RELEASES[release].items()}
    tool = max(fits, key=fits.__getitem__)
    orders = re.findall(r"\b\d{4}\b", " ".join(said))
    if not fits[tool]:
        return {"reply": "I can track, cancel or refund an order, or send its invoice.", "steps": []}
    if not orders:
        return {"reply": "Which order do you mean? Please give me its number.", "steps": []}
    step = {"tool": tool, "input": {"order": int(orders[-1])}}
    return {
        "reply": f"I have taken care of order {orders[-1]}. An email with the details is on its way.",
        "steps": [step],
    }


SERVICE = JsonService("/chat", RELEASES, answer)

if __name__ == "__main__":
    SERVICE.serve()
