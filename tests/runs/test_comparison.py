import json

from support import TINY_PPO, command, crashed, finished


def diff(cli, *runs):
    status, output, _ = cli("diff", *(run.dir for run in runs), "--json")
    report = json.loads(output)
    assert status == (0 if report["same"] else 1)
    return report


def test_runs_that_differ_only_in_how_they_were_watched_are_the_same(cli):
    report = diff(cli, finished(*TINY_PPO), finished(*TINY_PPO, "eval.every=1", "fingerprint.every=1"))
    assert (report["same"], report["setup"]) == (True, [])
    assert [change["key"] for change in report["config"]] == ["eval.every", "fingerprint.every"]


def test_diff_names_the_setting_the_steps_and_the_parts(cli):
    runs = [finished(*TINY_PPO, "env=pendulum", "fingerprint.every=1", f"env.gravity={g}") for g in (10, 9)]
    text = cli("diff", *(run.dir for run in runs))[1]
    assert (
        "between step 0 and step 64, in observations, actions, rewards, and then in weights, optimizer."
        in text
    )
    assert "env.gravity: 10.0 -> 9.0" in text


def test_over_several_iterations_it_does_not_claim_to_know_what_came_first(cli):
    parted = diff(cli, *(finished(*TINY_PPO, "env=pendulum", f"algo.gamma={g}") for g in (0.1, 0.2)))[
        "parted"
    ]
    assert (parted["after_step"], parted["by_step"], parted["first"]) == (0, 256, None)


def test_a_shorter_run_agrees_as_far_as_it_goes_and_is_not_the_same(cli):
    job = (*TINY_PPO, "schedule_steps=200", "fingerprint.every=1")
    report = diff(cli, finished(*job), finished(*job, "total_steps=100"))
    assert (report["same"], report["parted"], report["agree_to_step"]) == (False, None, 128)


def test_a_killed_run_equals_itself_and_it_is_said_how_far_fingerprints_reach(cli):
    copy = crashed(finished(*TINY_PPO), "copy", 0)
    status, output, _ = cli("diff", copy, copy)
    assert (status, "agree up to step 0." in output) == (0, True)


def test_diff_does_not_import_torch():
    folder = finished(*TINY_PPO).dir
    done = command("diff", folder, folder, PYTHONPROFILEIMPORTTIME="1")
    assert (done.returncode, "torch" in done.stderr) == (0, False)
