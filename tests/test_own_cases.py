"""A user's own table of cases, however it was saved."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from openpyxl import Workbook

import holmes_eval as he
from holmes_eval.cli.main import main
from holmes_eval.models.loopback import LoopbackServer, Raw, prompt_of

ROWS = [
    {"id": 1, "question": "Is the café open; yes?", "answer": True, "depth": 2},
    {"id": 2, "question": 'Who said "no"?\nAda or Bob', "answer": "Ada", "depth": None},
    {"id": 3, "question": "How many?", "answer": 1250, "depth": 3},
]
FRAME = pd.DataFrame(ROWS)
CLEAN = FRAME.to_csv(index=False)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def loaded(subject):
    return [replace(case, split="") for case in he.load(subject)]


def saved(name, content):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def workbook(name):
    book = Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet()
    for row in [["Puzzles"], [], [None, "ID", "Question", "ANSWER", "Depth"], *([None, *row.values()] for row in ROWS)]:
        sheet.append(row)
    book.save(name)
    return name


FORMS = {
    "mark and CRLF": lambda: saved("a.csv", CLEAN.replace("\n", "\r\n").encode("utf-8-sig")),
    "semicolons in Windows-1252": lambda: saved("a.csv", FRAME.to_csv(index=False, sep=";").encode("cp1252")),
    "tabs in UTF-16": lambda: saved("a.TSV", FRAME.to_csv(index=False, sep="\t").encode("utf-16")),
    "title, case and gaps": lambda: saved(
        "a.csv", "My cases,,,\n\n" + CLEAN.replace("answer", " Answer").replace("True", "TRUE") + ",,,\n\n"
    ),
    "thousands": lambda: saved("a.csv", CLEAN.replace("1250", '"1,250"')),
    "JSON": lambda: saved("a.json", json.dumps(ROWS, indent=2)),
    "JSON Lines": lambda: saved("a.jsonl", "\n\n".join(map(json.dumps, ROWS))),
    "xlsx": lambda: workbook("a.xlsx"),
    "DataFrame": lambda: FRAME,
    "DataFrame by id": lambda: FRAME.set_index("id"),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_form_reads_the_same(form):
    cases = loaded(form())
    assert cases == loaded(saved("clean.csv", CLEAN))
    assert [(c.id, c.gold, c.factors["depth"]) for c in cases] == [("1", "True", 2), ("2", "Ada", None), ("3", 1250, 3)]


def test_chinese_in_gbk():
    [case] = he.load(saved("a.csv", "问题,答案\n谁是最后一名？,小陈\n".encode("gbk")))
    assert case.text == "谁是最后一名？" and he.grade(case, "答案：小陈。").correct


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "", "a.csv is empty"),
        ("a.csv", "question,answer\n", "holds no records"),
        ("a.csv", "question,result\nWho?,Ada\n", "columns answer"),
        ("a.csv", "premises,answer\nP,True\n", "needs a column question"),
        (
            "a.csv",
            "id,question,answer\n7,Who?,Ada\n\n7,Why?,So\n",
            "a.csv, line 4: duplicate id '7', first used at line 2",
        ),
        ("a.csv", "question,answer\nWho?,Ada\nWhy?,\n", "line 3: the answer is empty"),
        (
            "a.csv",
            "premises,conclusion,answer\nP,P,True\nP,Q,Ture\n",
            "line 3: the answer to a conclusion is True, False",
        ),
        (
            "a.jsonl",
            '{"question": "Who?", "answer": "Ada"}\n{"question": "Why?"}\n',
            "line 2: expected an object with answer",
        ),
        ("a.json", "[" * 100_000, "nested too deeply"),
        ("a.xlsx", "not a workbook", "Cannot read a.xlsx as a workbook"),
        ("a.pdf", "%PDF", "Choose from: .csv"),
    ],
)
def test_bad_files_are_named(capsys, name, content, cause):
    assert main(["run", saved(name, content), "--model", "m", "--dry-run"]) == 2
    assert cause in capsys.readouterr().err


def test_a_run_outlives_its_file_and_reports():
    saved("mine.csv", "question,answer,trace,model\nWho?,Ada,It is Ada.,x\nWhom?,Bob,It is Bob.,y\n")
    with LoopbackServer(lambda body: "It is Ada.\nAnswer: ada") as server:
        assert main(["run", "mine.csv", "--model", "m", "--base-url", server.url, "--metrics", "rouge"]) == 0
    Path("mine.csv").unlink()
    scores = he.open_run(shutil.move("runs/m", "moved")).scores()
    assert list(scores["correct"]) == [True, False] and scores["rouge_l"].notna().all()
    assert list(scores["model"]) == ["m", "m"] and list(scores["factor_model"]) == ["x", "y"]
    assert main(["report", "moved", "--out", "report"]) == 0 and Path("report/index.html").is_file()


def test_a_judge_sees_only_what_did_not_match():
    replies = {"open": "Answer: Yes", "said": "Answer: the first of the two", "many": "Answer: 12"}

    def respond(body):
        if body["model"] == "judge":
            return '{"verdicts": [{"id": "1", "reason": "The same person.", "pass": true}]}'
        return next(reply for word, reply in replies.items() if word in prompt_of(body))

    with LoopbackServer(respond) as server:
        alone = he.evaluate(FRAME, "m", base_url=server.url).scores()
        judged = he.evaluate(FRAME, "m", base_url=server.url, judge_model="judge").scores()
    assert (list(alone["correct"]), list(judged["correct"])) == ([True, False, False], [True, True, False])
    assert [body["model"] for body in server.requests] == ["m", "m", "m", "judge"]


def test_a_run_made_with_a_grader_says_so_when_opened_without():
    def generous(case, reply):
        return True

    with LoopbackServer(lambda body: "No idea") as server:
        run = he.evaluate(FRAME, "m", base_url=server.url, grader=generous)
    assert run.scores()["correct"].all() and not he.open_run("runs/m").scores()["correct"].any()
    assert "built-in verdicts. For those of generous" in repr(he.open_run("runs/m"))


@pytest.mark.parametrize("bad_judge", [Raw(404, {"error": "No such model"}), "Nonsense"])
def test_a_judge_that_came_to_nothing_can_be_replaced(bad_judge):
    verdict = '{"verdicts": [{"id": "1", "reason": "No.", "pass": false}]}'
    with LoopbackServer(lambda body: {"bad": bad_judge, "good": verdict}.get(body["model"], "Answer: Cy")) as server:
        command = ["run", saved("a.csv", CLEAN), "--model", "m", "--base-url", server.url, "--judge-model"]
        assert [main([*command, "bad"]), main([*command, "good"])] == [1, 0]
    assert list(he.open_run("runs/m").summary()["judge"]) == ["good"]


def test_runs_on_different_cases_are_never_paired():
    with LoopbackServer(lambda body: "Answer: Ada") as server:
        frames = {"a": FRAME, "b": FRAME, "edited": FRAME.assign(answer="Ada")}
        a, b, edited = (he.evaluate(frame, name, base_url=server.url) for name, frame in frames.items())
        other = he.evaluate("own-logic", "other", base_url=server.url)
    with pytest.raises(he.InputError, match="differ in the text or the gold of case 1"):
        he.compare(a, edited)
    with pytest.warns(UserWarning, match="Left out.*other"):
        assert len(he.compare(a, b, other)) == 1


def test_a_set_does_not_replace_a_users_file():
    with pytest.raises(he.InputError, match="is not replaced"):
        he.save(he.load(FRAME), saved("mine.jsonl", json.dumps(ROWS[0])))
    assert len(he.load("mine.jsonl")) == 1
