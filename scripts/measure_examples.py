"""Run each trainer in examples/ with its defaults, and keep the report that it ends in."""

import runpy
import sys
import time
from pathlib import Path
from unittest import mock

import torch

import gridcomm
from gridcomm.common import files

ROOT = Path(__file__).resolve().parents[1]


def measure(example):
    measured, evaluate = {}, gridcomm.evaluate

    def keep(*args, **kwargs):
        seconds = time.process_time() - started
        report = evaluate(*args, **kwargs)
        measured.update(cpu_seconds=seconds, report=report.to_dict())
        return report

    with mock.patch("gridcomm.evaluate", keep), mock.patch.object(sys, "argv", [example.name]):
        main = runpy.run_path(str(example))["main"]
        started = time.process_time()
        main()
    return measured


if __name__ == "__main__":
    torch.set_num_threads(1)
    examples = {path.name: measure(path) for path in sorted(ROOT.glob("examples/train_*.py"))}
    files.write_json(ROOT / "baselines/results/examples.json", {"format": 1, "examples": examples})
