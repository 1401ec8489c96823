"""Statistics, slices, units and repeats in reports."""

import json
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from evalkeeper.reporting import html, json_format, junit, markdown

PINNED = {"digest": "a", "configDigest": "b", "snapshotId": "1", "snapshotName": "s"}


def test_a_quantity_has_its_unit_in_every_format_and_a_distribution_of_its_own_size(make):
    gate = {"metric": "m", "statistic": "p95", "comparison": "<=", "threshold": 0.003, "unit": "USD", "score": 0.004}
    status = {"thresholds": [gate | {"passed": False}], "pinned": PINNED | {"scales": {"m": {"min": 0, "unit": "USD"}}}}
    report = make.report(make.run(count=3, **status), make.platform(new=[0.001, 0.002, 0.004]))
    histogram = report.row_stats[0].histogram
    assert (histogram.low, histogram.high, max(histogram.counts)) == (0, 0.004, 1)
    for text in (markdown.render(report), html.render(report), junit.render(report)):
        assert all(words in text for words in ("m p95", "at most 0.003 USD", "0.004 USD", "0.002 USD"))
    assert json.loads(json_format.render(report))["gates"][0].items() >= gate.items()


def test_a_slices_value_and_column_stay_text_and_its_own_worst_rows_are_shown(make, nasty):
    name = nasty.replace("\ud800", "")
    worst = [{"value": name, "score": 0.5, "count": 1, "errorCount": 0, "passed": False}]
    gate = {"metric": "m", "forEach": name, "comparison": ">=", "threshold": 0.8, "score": 0.5, "passed": False}
    run = make.run(count=2, thresholds=[gate | {"slices": {"total": 50, "breached": 1, "worst": worst}}])
    rows = [{"score": 0, "cells": {name: "other"}}, {"score": 0.5, "cells": {name: name}}]
    report = make.report(run, make.platform(new=rows), size=1)
    assert [[row.id for row in each.worst] for each in report.examples] == [["1"], ["0"]]
    blocks = MarkdownIt("commonmark").enable("table").parse(markdown.render(report))
    holding = {t.type for block in blocks for t in block.children or [block] if "@someone" in t.content}
    assert holding == {"code_inline"}
    assert "<script>" not in html.render(report)
    failure = ElementTree.fromstring(junit.render(report).encode()).findall(".//failure")[1]
    assert "0.5 in the worst of 50 slices, with 1 breached" in failure.get("message")
    assert "row 1" in failure.text


def test_repeats_are_ranked_and_paired_as_one_row_by_their_mean(make):
    def repeated(*rows):
        return [
            {"id": str(row), "repeat": repeat, "score": score, "response": f"said {score}"}
            for row, scores in enumerate(rows)
            for repeat, score in enumerate(scores)
        ]

    platform = make.platform(
        old=repeated([0, 1, 1], [0, 1, 1], [1, 1, 1]), new=repeated([1, 1, 0], [1, 0, 0], [1, 1, 1])
    )
    (stats,) = make.report(make.run(count=9, baseline=True), platform).row_stats
    assert (stats.scored, stats.pairing.pairs, stats.pairing.worse, stats.pairing.better) == (9, 3, 1, 0)
    (fallen,) = stats.fallen
    assert (fallen.id, fallen.repeats, fallen.response, fallen.baseline.response) == (
        "1",
        [1, 0, 0],
        "said 0",
        "said 1",
    )
    assert (fallen.baseline.score, fallen.score) == pytest.approx((2 / 3, 1 / 3))
