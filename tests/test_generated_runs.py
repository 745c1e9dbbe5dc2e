"""Generated and other unpublished cases go through runs as published ones do, and Law can be formalized."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

import holmes_eval as he
from holmes_eval.benchmarks.registry import BENCHMARKS, find_benchmark
from holmes_eval.cli.main import main
from holmes_eval.models.loopback import LoopbackServer, prompt_of


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def asked(cases, body):
    prompt = prompt_of(body)
    return next(case for case in cases if case.text in prompt and case.context in prompt)


def oracle(cases):
    def respond(body):
        case = asked(cases, body)
        return case.trace if "law" in case.benchmark else find_benchmark(case.benchmark).reply_with(case, case.gold)

    return respond


def run_with(respond, cases, **settings):
    with LoopbackServer(respond) as server:
        return he.evaluate(
            cases, "m", base_url=server.url, out="run", progress=False, endpoint_moved=True, **settings
        ), server.requests


def test_from_generate_to_a_moved_folder(capsys):
    assert main(["generate", "law", "-n", "8", "--depth", "1-2", "--twins", "--smtlib", "smt", "--out", "a.jsonl"]) == 0
    assert main(["generate", "finance", "--n", "6", "--seed", "5", "--twin", "invariant"]) == 0
    assert main(["generate", "law", "-n", "4", "--seed", "1", "--out", "b.jsonl"]) == 0
    files = ["a.jsonl", "finance-seed5.jsonl", "b.jsonl"]
    cases = he.load(files)
    assert len(cases) == 24 + 12 + 4 and len(list(Path("smt").glob("*.smt2"))) == 24
    capsys.readouterr()
    with LoopbackServer(oracle(cases)) as server:
        assert main(["run", *files, "--model", "m", "--base-url", server.url, "--out", "run"]) == 0
    assert "pair accuracy" in capsys.readouterr().out
    for name in files:
        Path(name).unlink()
    run = he.open_run(Path("run").rename("elsewhere"))
    assert list(run.summary()["accuracy"]) == [1, 1, 1] and list(run.summary()["n"]) == [24, 12, 4]
    assert list(run.tables()["Twins"]["share"]) == [1, 1, 1]
    assert [result.case for result in run.results()] == cases


def test_a_constant_answer_is_consistent_and_gets_no_pair():
    run, _ = run_with(lambda body: "Answer: a fine", he.generate("law", n=8, twins=True))
    assert list(run.tables()["Twins"][["measure", "pairs", "share"]].itertuples(index=False)) == [
        ("pair accuracy", 8, 0),
        ("consistency", 8, 1),
    ]


def test_a_pilot_is_not_paid_for_twice():
    everything = he.generate("law", n=8, twins=True)
    run_with(oracle(everything), he.generate("law", n=3))
    run, requests = run_with(oracle(everything), everything)
    assert len(requests) == 21 and run.complete and not any("not the data" in note for note in run.notes())


def test_a_dry_run_writes_nothing():
    assert he.evaluate(he.generate("law", n=3), "m", out="run", dry_run=True).requests == 3
    assert not Path("run").exists()


def test_edited_cases_do_not_pass_for_published_ones():
    published = he.load("holmes-law", "sample")[:3]
    edited = [replace(case, text=case.text + " It rained.") for case in published]
    run_with(lambda body: "Answer: a fine", published)
    run, requests = run_with(lambda body: "Answer: a fine", edited)
    assert len(requests) == 3 and [split[:4] for split in run.summary()["split"]] == ["samp", "own-"]


@pytest.mark.parametrize(
    "name", [name for name in BENCHMARKS if name.startswith(("holmes", "folio", "llmeval", "gen"))]
)
def test_every_kind_of_case_survives_a_file(name):
    he.save(cases := he.load(name, "sample"), "set.jsonl")
    assert he.load("set.jsonl") == cases


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda text: "", "is empty"),
        (lambda text: text.replace('"version":1', '"version":2'), "Upgrade holmes_eval"),
        (lambda text: text[:-50], r"line \d+, column"),
        (lambda text: text.replace('"gold":', '"gould":'), r"line \d+: Unknown field 'gould'"),
        (lambda text: text.replace('"hidden_ties":false', '"hidden_ties":[]'), r"line \d+: hidden_ties"),
        (lambda text: text.replace('"shared":0', '"shared":99'), "neither a whole case"),
        (lambda text: text + "[1]\n", "neither a whole case"),
        (lambda text: text.replace('-2"', '-1"'), "is used twice"),
    ],
    ids=range(8),
)
def test_spoilt_set_files(spoil, words):
    he.generate("law", n=2, out=(path := Path("set.jsonl")))
    path.write_text(spoil(path.read_text(encoding="utf-8")), encoding="utf-8")
    with pytest.raises(he.InputError, match=words):
        he.load(path)


def translator(cases, slip=lambda step, retrying: None):
    """A model that translates faithfully, knowing only the tie rules that the text states."""

    def respond(body):
        prompt, retrying = prompt_of(body), body["messages"][-2:][0]["role"] == "assistant"
        step = "facts" if "true_facts" in str(body["messages"][0]) else "rule book"
        if (text := slip(step, retrying)) is not None:
            return text
        if step == "facts":
            return json.dumps({"true_facts": sorted(next(case for case in cases if case.text in prompt).facts)})
        case = next(case for case in cases if case.context in prompt)
        book = case.rule_book.model_dump(exclude={"defence", "earliest_wins"} if case.hidden_ties else None)
        for rule in book["rules"]:
            if "consequence" in rule:
                rule["consequence"] = case.labels[rule["consequence"]][0]
        return f"```json\n{json.dumps(book)}\n```"

    return respond


def test_a_bundle_is_formalized_once_retries_included():
    cases = he.generate("law", n=16)
    clumsy = translator(cases, lambda step, retrying: None if retrying else '{"rules": [], "true_facts": ["piracy"]}')
    run, requests = run_with(clumsy, cases[:12], method="formalize")
    assert len(requests) == 2 * 2 + 2 * 12 and run.scores()["correct"].all()
    assert sum('piracy is not one of the "facts"' in prompt_of(body) for body in requests) == 12
    run, requests = run_with(clumsy, cases, method="formalize")
    assert len(requests) == 2 * 4 and run.summary()["correct"].item() == 16


@pytest.mark.parametrize(("bad_step", "calls"), [("rule book", 2), ("facts", 1 + 4 * 2)])
def test_a_translation_that_stays_bad_is_the_models_failure(bad_step, calls):
    cases = he.generate("law", n=4)
    stubborn = translator(cases, lambda step, retrying: "No." if step == bad_step else None)
    run, requests = run_with(stubborn, cases, method="formalize", max_plan_retries=1)
    assert len(requests) == calls and run.complete
    assert run.summary()[["method", "invalid", "accuracy"]].values.tolist() == [["formalize+retries=1", 4, 0]]


def test_a_faithful_translation_of_holmes_gets_every_undisputed_case(real_data):
    cases = he.load("holmes-law")
    run, requests = run_with(
        translator(sorted(cases, key=lambda case: -len(case.text))), "holmes-law", method="formalize"
    )
    assert len(requests) == 10 + 300
    assert run.summary()[["correct", "undisputed_n", "undisputed_accuracy"]].values.tolist() == [[299, 254, 1]]
    assert run.scores()["hidden_tie"].sum() == 45
