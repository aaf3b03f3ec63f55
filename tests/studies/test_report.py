import csv
import json
import os
import shutil
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy import stats

from benchmarks.made_up_runs import RunMaker
from rlharness.runs.curve import read_curve
from rlharness.studies import curves, runs
from rlharness.studies.caveats import caveats, left_out
from rlharness.studies.study import Study
from support import TINY_PPO, contents, edit, finished

SCORES = [310.0, 500.0, 120.5, 480.0, 499.0, 20.0, 450.0, 470.0]
NAME = '=1+<img src=x onerror="a()">_$\\frac{%}#&~^é'


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    return finished(*TINY_PPO, "export.formats=[]", f"run_dir={tmp_path_factory.mktemp('real')}").dir


@pytest.fixture
def make(real):
    def make(scores, **changes):
        first = len(list(Path().glob("runs/*")))
        return [
            RunMaker(real).make(Path(f"runs/{first + seed}"), score, **{"seed": seed} | changes)
            for seed, score in enumerate(scores)
        ]

    return make


def study(ignored=(), ranges=None):
    return Study(runs.find([Path("runs")]), ignored, ranges or {})


def groups(**options):
    return [(it.task, it.method, len(it.runs)) for it in study(**options).groups]


def test_the_numbers_are_scipys_and_the_files_do_not_depend_on_order(make, cli):
    folders = make(SCORES) + make([it / 100 for it in SCORES], algo={"name": "a2c"})
    values = json.loads(cli("report", "runs", "--out", "first", "--json")[1])
    for name, statistic in [
        ("iqm", lambda it, axis: stats.trim_mean(it, 0.25, axis)),
        ("mean", np.mean),
        ("median", np.median),
    ]:
        ends = stats.bootstrap(
            [SCORES], statistic, n_resamples=10_000, method="percentile", rng=0
        ).confidence_interval
        ours = [values["scores"][1][name + end] for end in ("", "_low", "_high")]
        assert ours == pytest.approx([statistic(SCORES, 0), *ends])
    assert [(it["method"], it["chance"], it["verdict"]) for it in values["comparisons"]] == [
        ("ppo", 1, "better")
    ]

    Path("matplotlibrc").write_text("font.size: 30")
    line = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "rlharness",
        "report",
        *reversed(folders),
        "--out",
        "second",
    ]
    assert " torch\n" not in subprocess.run(line, capture_output=True, text=True, check=True).stderr
    first, second = ({path.name: it for path, it in contents(name).items()} for name in ("first", "second"))
    assert first == second
    assert len([name for name in first if name.endswith((".png", ".pdf"))]) == 10


def test_groups_are_named_by_what_differs_and_not_by_what_has_no_effect(make):
    for rate in (0.01, 3e-05):
        make([1, 2], algo={"lr": rate, "epochs": int(rate * 100) + 1})
    make(
        [3],
        seed=7,
        algo={"lr": 0.01, "epochs": 2},
        checkpoint={"keep": 9},
        eval={"every": 5},
        logger={"csv": {}},
    )
    make([1], algo={"name": "a2c"})
    assert [it[1:] for it in groups()] == [("a2c", 1), ("ppo algo.epochs=1", 2), ("ppo algo.epochs=2", 3)]
    assert "Beyond their names, these differ in algo.lr: ppo algo.epochs=1, ppo algo.epochs=2." in caveats(
        study()
    )


def test_a_method_may_have_a_preset_for_each_task_and_scores_are_scaled(make):
    for algo, shift in (("ppo", 0), ("a2c", 1)):
        make([0 + shift, 9 + shift], algo={"name": algo})
        make([-200, -100], algo={"name": algo, "lr": 0.5}, env={"name": "acrobot", "num_envs": 1 + shift})
    make([5], algo={"name": "pg"})
    assert [(it.method, it.estimates["Mean"].value) for it in study().overall] == [
        ("a2c", 0.525),
        ("ppo", 0.475),
    ]
    assert study(ranges={"cartpole": (0, 1)}).overall[1].estimates["Mean"].value == 2.5
    assert "These lack a task, and so have no score over all tasks: pg." in caveats(study())


def test_a_task_is_what_a_run_is_scored_on(make):
    make([1], env={"velocities": False})
    make([1], env={"velocities": True})
    make([1], env={"velocities": False}, eval={"env": {"velocities": True}})
    assert [it[:2] for it in groups()] == [
        ("cartpole env.velocities=false", "ppo env.velocities=false"),
        ("cartpole env.velocities=true", "ppo env.velocities=false"),
        ("cartpole env.velocities=true", "ppo env.velocities=true"),
    ]


def test_a_key_that_follows_the_seed_can_be_ignored(make):
    for seed in range(3):
        make([1], seed=seed, init_from=f"before/{seed}")
    assert (len(groups()), groups(ignored=["init_from"])) == (3, [("cartpole", "ppo", 3)])


def test_no_run_is_dropped_in_silence_and_no_seed_counts_twice(make):
    _, failed, killed, damaged, torn = make([1, 2, 3, 4, 5])
    make([9])
    Path("runs/link").symlink_to("0")
    (failed / "result.json").write_text('{"status": "failed", "error": "it diverged"}')
    (killed / "result.json").unlink()
    (damaged / "config.yaml").write_text("[" * 100_000)
    (torn / "metrics.jsonl").write_text("{\n")
    (row,) = (it := study()).rows
    assert (row.seeds, row.missing, row.estimates["Mean"].value) == (2, 2, 3)
    statuses = {run.path.name: run.status for run in left_out(it)}
    assert statuses == {"1": "failed", "2": "unfinished", "3": "damaged", "5": "repeated"}
    assert "scored 9 and not 1" in left_out(it)[-1].reason
    assert "runs/4/metrics.jsonl is missing or damaged" in curves.panel(it.groups).notes[0]


def test_caveats_come_only_where_they_apply(make):
    make(range(10))
    make(range(10), algo={"name": "a2c"})
    assert (caveats(study()), study().comparisons[0].verdict) == ([], "no clear difference")
    (other,) = make([99], algo={"name": "pg"}, total_steps=999)
    edit(other / "manifest.json", '"torch": "', '"torch": "1')
    few, budget, code = caveats(study())
    assert few == "Too few seeds to conclude anything, as there are fewer than 5: pg."
    assert budget == "The budgets differ on cartpole: total_steps is 200 for a2c, ppo; 999 for pg."
    assert code == "The runs differ in code: torch, between runs/10 (a2c), runs/20 (pg)."
    assert study().comparisons[0].verdict == "too few seeds"
    edit(other / "config.yaml", "total_steps: 999", "total_steps: 200")
    edit(other / "result.json", '"steps": 256', '"steps": 512')
    assert caveats(study())[1].endswith("taken differ: 256 for a2c, 512 for pg, 256 for ppo.")


def test_a_curve_weighs_each_line_by_its_episodes():
    lines = [(1, 1, 10), (2, 3, 30), (3, 0, None), (4, 2, 5)]
    each = (
        {"step": n, "seconds": n, "episodes": count} | ({"episode_return": it} if it else {})
        for n, count, it in lines
    )
    Path("metrics").write_text("".join(f"{json.dumps(line)}\n" for line in each) + '{"step": 5')
    curve = read_curve(Path("metrics"), is_evaluated=False, points=2)
    assert (curve.step.tolist(), curve.score.tolist()) == ([1.75, 4], [25, 5])


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.texts, self.sources = [], []
        self.feed(text)

    def handle_data(self, data):
        self.texts.append(data)

    def handle_starttag(self, tag, attributes):
        self.sources += [value[:15] for name, value in attributes if name in ("src", "href")]


@pytest.fixture
def named(make, cli):
    make([-1, -2], env={"name": "gym", "id": NAME}, algo={"name": "[a]"})
    make([-3, -4], env={"name": "gym", "id": NAME}, algo={"name": f"@{NAME}"})
    assert cli("report", "runs")[0] == 0
    return Path("runs/report").absolute()


def test_names_stay_text_in_html_and_csv(named):
    page = Page((named / "report.html").read_text())
    assert (NAME in page.texts, set(page.sources)) == (True, {"data:image/png;"})
    for name in ("scores.csv", "runs.csv"):
        row = next(csv.DictReader((named / name).read_text().splitlines()))
        assert (row["task"], row["method"]) == (f"'{NAME}", f"'@{NAME}")
    assert row["score"] == "-3"


@pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs LaTeX")
def test_names_stay_text_in_latex(named):
    preamble = r"\documentclass{article}\usepackage{booktabs}\pdfpagewidth=90cm"
    Path("paper.tex").write_text(preamble + r"\begin{document}\input{runs/report/scores}\end{document}")
    subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], check=True, capture_output=True)
    text = subprocess.check_output(["pdftotext", "-layout", "paper.pdf", "-"], text=True)
    assert all(part in text for part in ("=1+<img src=x", "$\\frac{%}#&", "[a]"))


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_a_browser_draws_the_figures(named):
    flags = [
        "--headless",
        "--disable-gpu",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-sync",
    ]
    flags += [
        "--disable-component-update",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--user-data-dir=profile",
    ]
    flags += ["--no-sandbox"] * (os.geteuid() == 0) + ["--window-size=1100,2400", "--screenshot=page.png"]
    subprocess.run(["chromium", *flags, (named / "report.html").as_uri()], check=True, capture_output=True)
    colours = {colour for _, colour in Image.open("page.png").convert("RGB").getcolors(2**24)}
    assert {(0x00, 0x77, 0xBB), (0xEE, 0x77, 0x33)} <= colours


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing"], "missing is not a folder"),
        (["mine"], "there is no run in mine"),
        (["runs", "--ignore", "algo.lrr"], "Did you mean algo.lr?"),
        (["runs", "--scale", "cartpol=0,1"], "Did you mean cartpole?"),
        (["runs", "--scale", "cartpole=1,0"], "two rising numbers"),
        (["runs", "--out", "mine"], "scores.csv exists, and is not from a report"),
    ],
)
def test_bad_input_writes_nothing(make, cli, arguments, message):
    make([1])
    Path("mine").mkdir()
    for name in ("scores.csv", "manifest.json"):
        Path("mine", name).write_text("{}")
    before = contents(".")
    status, _, err = cli("report", *arguments)
    assert (status, message in err, contents(".")) == (2, True, before), err


def test_a_rule_for_stopping_is_part_of_the_method(make):
    make([1, 2])
    make([1, 2], logger={"early_stop": {"patience": 5}})
    assert [it[1:] for it in groups()] == [
        ("ppo logger.early_stop.patience=null", 2),
        ("ppo logger.early_stop.patience=5", 2),
    ]


def test_a_run_within_a_run_is_found_and_a_link_is_not_written_through(make, cli):
    outer, inner = make([1, 2])
    inner.rename(outer / "inner")
    assert groups() == [("cartpole", "ppo", 2)]
    Path("elsewhere").mkdir()
    Path("runs/report").symlink_to("../elsewhere")
    assert (cli("report", "runs")[0], contents("elsewhere")) == (2, {})
