"""A small training with every kind of state, as a stage of a run. Run it to kill it."""

import sys
from dataclasses import replace

import torch
from torch import nn

from replicate.experiments.batches import fit_on_batches
from replicate.experiments.run import Run
from replicate.memory import MemoryBank, NoiseContrastiveLoss
from replicate.training import Schedule

CPU = torch.device("cpu")


class Stateful(nn.Module):
    """Batch statistics, dropout, a bank and a running normaliser."""

    stop_at = None  # the call of ``loss`` that is interrupted
    calls = 0

    def __init__(self):
        super().__init__()
        self.encoder = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Dropout(0.2))
        self.bank, self.nce = MemoryBank(12, 4), NoiseContrastiveLoss(12)

    def loss(self, samples, rows, generator):
        Stateful.calls += 1
        if Stateful.calls == Stateful.stop_at:
            raise KeyboardInterrupt
        z = self.encoder(samples)
        scores = self.bank.scores(z, rows, 0.5, 5, generator)
        self.bank.update(rows, z)
        return self.nce(scores)


def fit(steps=20, seed=0, peak_rate=0.01):
    samples = torch.arange(36.0).reshape(12, 3).sin()
    schedule = Schedule(steps, peak_rate)
    return fit_on_batches(Stateful, samples, 6, schedule, seed, CPU, {2, steps - 2})


def everything(fit):
    models = {"final": fit.network} | fit.snapshots
    return fit.losses.tolist(), {k: (m.state_dict(), m.training) for k, m in models.items()}


def resumed_run(**changes):
    return replace(Run("test", "quick", None, {}, CPU, resume=True), **changes)


if __name__ == "__main__":
    torch.save(everything(resumed_run().once(fit, int(sys.argv[1]))), sys.argv[2])
    print(Stateful.calls)
