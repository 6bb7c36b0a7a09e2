"""Dask across machines, which are network namespaces here. All of them lie inside one that reaches nothing else."""

import json
import pickle
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import BIN, ROOT, background, train, wait_until

import deltasweep
from deltasweep.candidates.encoding import encode

pytestmark = pytest.mark.soak

ISOLATED = ["unshare", "--user", "--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc"]
SCHEDULER = "tcp://10.0.0.1:8786"
WORKERS = {"a": "10.0.0.2", "b": "10.0.0.3"}
NO_DASHBOARD = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
IMPATIENT = {"DASK_DISTRIBUTED__COMM__TIMEOUTS__TCP": "11s", "DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "11s"}


def test_a_sweep_survives_a_cut_link_and_sends_its_table_once_to_each_worker(tmp_path):
    trial = "ip link add one type veth peer name two && ip link add three type bridge && mount -t tmpfs none /mnt"
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, "sh", "-c", trial]).returncode:
        pytest.skip("network namespaces cannot be made here")
    with background(
        [*ISOLATED, sys.executable, __file__],
        env={"PYTHONPATH": paths(), "DASK_TEMPORARY_DIRECTORY": str(tmp_path)},
        cwd=tmp_path,
    ) as inside:
        assert inside.wait(timeout=600) == 0
    found = json.loads((tmp_path / "found.json").read_text())

    assert found["workers_left"] == ["b"] and found["workers_see"] == [[], []]
    assert len(found["there"]) == 8
    pd.testing.assert_frame_equal(pd.DataFrame(found["there"]), pd.DataFrame(found["here"]), atol=1e-5)
    # However many blocks a worker trained, it was sent one copy of the table, and at most one of its encoding.
    assert all(found["table"] < received < 1.2 * (found["table"] + found["encoded"]) for received in found["received"])


def paths():
    return f"{ROOT / 'tests'}:{Path(deltasweep.__file__).parents[1]}"


def ip(line, inside=None):
    enter = ["nsenter", "--target", str(inside.pid), "--net"] if inside else []
    return subprocess.check_output([*enter, "ip", *line.split()], text=True)


def sent_to(name):
    return json.loads(ip(f"-json -stats link show to_{name}"))[0]["stats64"]["tx"]["bytes"]


def worker_on_a_machine(stack, name, hidden):
    """It sees an empty folder in place of the project's, and has one cable, to the bridge."""
    command = [
        BIN / "dask",
        "worker",
        SCHEDULER,
        "--name",
        name,
        "--host",
        WORKERS[name],
        "--nthreads",
        1,
        "--no-nanny",
    ]
    script = f"mount -t tmpfs none {shlex.quote(str(hidden))} && touch {name}.ready && read go && exec "
    script += shlex.join(map(str, [*command, *NO_DASHBOARD]))
    machine = ["unshare", "--net", "--mount", "sh", "-c", script]
    process = stack.enter_context(background(machine, env=IMPATIENT, stdin=subprocess.PIPE))
    wait_until(Path(f"{name}.ready").exists)
    ip(f"link add to_{name} type veth peer name cable netns {process.pid}")
    ip(f"link set to_{name} master hub up")
    for line in (f"address add {WORKERS[name]}/24 dev cable", "link set cable up", "link set lo up"):
        ip(line, inside=process)
    process.stdin.write(b"\n")
    process.stdin.flush()


def scenario():
    from distributed import Client

    project = Path("project").resolve()
    project.mkdir()
    x = np.random.default_rng(0).normal(size=(6000, 12))
    pd.DataFrame(x[:, 1:]).add_prefix("x").assign(target=x[:, 0] < x[:, 1] * x[:, 2]).to_csv(
        project / "t.csv", index=False
    )

    def sweep(**where):
        settings = {"split.folds": 2, "train.epochs": 200, "memory_mb": 1} | where  # so each is a block of its own
        rates = {"train.lr": [0.1, 0.2, 0.4, 0.8], "train.l2_lambda": [0, 1]}
        return train(project / "t.csv", settings, sweep=rates)

    for line in ("link set lo up", "link add hub type bridge", "address add 10.0.0.1/24 dev hub", "link set hub up"):
        ip(line)
    with ExitStack() as stack:
        stack.enter_context(background([BIN / "dask", "scheduler", "--host", SCHEDULER, *NO_DASHBOARD], env=IMPATIENT))
        for name in WORKERS:
            worker_on_a_machine(stack, name, hidden=project)
        client = stack.enter_context(Client(SCHEDULER, timeout=120, set_as_default=False))
        client.wait_for_workers(2, timeout=120)
        workers_see = client.run(eval, f"__import__('os').listdir({str(project)!r})", {})

        def blocks_done_by_a():
            return sum(
                "work" in str(task["key"]) and WORKERS["a"] in task["worker"] for task in client.get_task_stream()
            )

        blocks_done_by_a()  # the first call starts the record
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(sweep, **{"cluster.address": SCHEDULER})
            wait_until(lambda: blocks_done_by_a() or running.done(), 300)
            assert not running.done(), running.result()
            ip("link set to_a down")
            received = [sent_to("a")]
            there = running.result()
        workers_left = [worker["name"] for worker in client.scheduler_info()["workers"].values()]
        received.append(sent_to("b"))

    data, settings = there.winners[0].data, there.winners[0].candidate.settings
    scores = ["name", "cv_log_loss", "cv_roc_auc", "train_log_loss"]
    found = {
        "there": there.leaderboard[scores].to_dict("records"),
        "here": sweep().leaderboard[scores].to_dict("records"),
        "workers_see": list(workers_see.values()),
        "workers_left": workers_left,
        "received": received,
        "table": len(pickle.dumps(data.dataset)),
        "encoded": len(pickle.dumps(encode(data, settings))),
    }
    Path("found.json").write_text(json.dumps(found))


if __name__ == "__main__":
    scenario()
