"""Installs the peers, and times all that has a floor and a goal: `python -m benchmarks.targets`."""

import subprocess

import torch

from benchmarks import commands, growth, predict, serving, throughput
from benchmarks.measure import ROOT

if __name__ == "__main__":
    subprocess.run(["make", "--silent", ".venv-peers/installed"], cwd=ROOT, check=True)
    print(f"{torch.cpu.get_capabilities()['cpu_name']}, with torch {torch.__version__}\n")
    throughput.main("targets")
    for module in (commands, predict, growth, serving):
        module.main()
    if torch.cuda.is_available():
        throughput.main("gpu")
