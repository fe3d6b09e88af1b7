"""How often `replicate compare --strict` is wrong: false alarms, and faults that it misses.

It needs MNIST, NORB and STL-10. All three parts take about 15 minutes on two cores.
"""

import os
from argparse import ArgumentParser
from tempfile import TemporaryDirectory
from unittest.mock import patch

import torch
from joblib.externals.loky import ProcessPoolExecutor
from torch.nn.functional import normalize

from replicate.claims.comparison import Number, compare_numbers
from replicate.records import Record, read_records
from replicate.runs.chapters import experiment
from replicate.runs.editions import published
from replicate.runs.lifecycle import open_run
from replicate.runs.signature import agree, sign
from replicate.runs.workers import use_one_thread
from replicate.samplers import Pairs, _Edges

RECORDS = read_records(published().results)
NEW_SEEDS = {"springs": range(5, 15)}
CORRECT_LABEL = _Edges.label


def half_the_edges_repel(edges: _Edges, *batch: torch.Tensor) -> Pairs:
    """Label as dissimilar every pair whose first member has an even number."""
    pairs = CORRECT_LABEL(edges, *batch)
    return pairs._replace(dissimilar=pairs.dissimilar | (pairs.first % 2 == 0))


def random_pairs(edges: _Edges, count: int, generator: torch.Generator) -> tuple[torch.Tensor, ...]:
    return torch.randint(edges.n, (2, count), generator=generator).unbind()


def never_updated(bank: torch.nn.Module, rows: torch.Tensor, z: torch.Tensor) -> None:
    pass


@torch.no_grad()
def not_renormalised(bank: torch.nn.Module, rows: torch.Tensor, z: torch.Tensor) -> None:
    bank.entries[rows] = (bank.entries[rows] + normalize(z)) / 2


@torch.no_grad()
def no_momentum(bank: torch.nn.Module, rows: torch.Tensor, z: torch.Tensor) -> None:
    bank.entries[rows] = normalize(z)


def squared_hinge(distance: torch.Tensor, margin: float) -> torch.Tensor:
    return (margin**2 - distance**2).clamp(min=0) / 2


UPDATE = "replicate.models.memory.MemoryBank.update"
SPRINGS = "replicate.losses.springs"
EDGES = "replicate.samplers._Edges"
FAULTS = {  # the chapter that should show it, what is replaced, and by what
    "bank: never updated": ("negatives", UPDATE, never_updated),
    "bank: not renormalised": ("negatives", UPDATE, not_renormalised),
    "bank: no momentum": ("negatives", UPDATE, no_momentum),
    "loss: hinge on the squared distance": ("norb", f"{SPRINGS}.repulsion", squared_hinge),
    "loss: the pull lacks its half": ("springs", f"{SPRINGS}.attraction", torch.square),
    "sampler: half the edges repel": ("norb", f"{EDGES}.label", half_the_edges_repel),
    "sampler: random pairs for edges": ("springs", f"{EDGES}.draw", random_pairs),
}


def with_measurements(record: Record, per_seed: list[dict], once: dict) -> Record:
    """Return a copy of the record that holds these measurements."""
    measured = {name: [seed[name] for seed in per_seed] for name in per_seed[0]}
    return record.model_copy(update={"measured": measured, "measured_once": once})


def compare(old: Record, new: Record) -> list[Number]:
    """Compare the numbers that the new run measured."""
    numbers = compare_numbers({old.name: old}, {old.name: new})
    return [number for number in numbers if number.now is not None]


def report(title: str, runs: list[list[Number]]) -> None:
    """Print how many runs fail, by how many numbers, and the first few of those."""
    numbers = [number for run in runs for number in run]
    moved = [number for number in numbers if number.moved]
    failed = [run for run in runs if any(number.moved for number in run)]
    summary = f"{len(failed)} of {len(runs)} runs fail, by {len(moved)} of {len(numbers)}"
    print(f"{title}: {summary}", flush=True)
    for number in moved[:8]:
        print(f"    {number}", flush=True)


def left_out() -> None:
    """Count false alarms when each published seed is compared with the others."""
    runs = []
    for record in RECORDS.values():
        if len(record.seeds) == 1:  # it has no others
            continue
        per_seed = []
        for index in range(len(record.seeds)):
            per_seed.append({name: values[index] for name, values in record.measured.items()})
        for index, measured in enumerate(per_seed):
            others = per_seed[:index] + per_seed[index + 1 :]
            old = with_measurements(record, others, record.measured_once)
            new = with_measurements(record, [measured], {})
            runs.append(compare(old, new))
    report("One published seed left out", runs)


def new_seeds() -> None:
    """Count false alarms on new seeds, taken one at a time and in fives.

    The first seed also measures what has one published value.
    """
    for chapter, seeds in NEW_SEEDS.items():
        module = experiment(chapter)
        record = RECORDS[chapter]
        run = open_run(chapter, "cpu", "cpu")
        per_seed = [module.measure(run, seed) for seed in seeds]
        once = module.measure_once(run, seeds[0]) if record.measured_once else {}
        for size in (1, 5):
            runs = []
            for start in range(0, len(seeds), size):
                group = per_seed[start : start + size]
                new = with_measurements(record, group, once if start == 0 else {})
                runs.append(compare(record, new))
            report(f"{chapter}, {size} new seed(s) a run", runs)


def broken_run(fault: str) -> tuple[list[Number], bool]:
    """Run one seed with the fault in place. Return its numbers, and if its signature agrees."""
    chapter, target, replacement = FAULTS[fault]
    # A worker would not see the fault, and `--resume` must never find a broken training.
    with TemporaryDirectory() as cache, patch(target, replacement):
        os.environ["LOKY_MAX_CPU_COUNT"] = "1"
        os.environ["REPLICATE_CACHE"] = cache
        run = open_run(chapter, "cpu", "cpu", changes={"seeds": 1})
        use_one_thread(True)
        measured = experiment(chapter).measure(run, run.first_seed)
        signature = sign(chapter, "cpu")
    record = RECORDS[chapter]
    numbers = compare(record, with_measurements(record, [measured], {}))
    return numbers, agree(record.signature, signature)


def faults() -> None:
    """Report, for each planted fault, whether the comparison notices it."""
    with ProcessPoolExecutor(2) as pool:
        for fault, (numbers, agrees) in zip(FAULTS, pool.map(broken_run, FAULTS), strict=True):
            chapter, _, _ = FAULTS[fault]
            report(f"{fault} ({chapter}, one seed)", [numbers])
            print(f"    the signature {'agrees' if agrees else 'differs'}", flush=True)


def main() -> None:
    parts = {"left_out": left_out, "new_seeds": new_seeds, "faults": faults}
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    only = parser.parse_args().only
    for name, part in parts.items():
        if only in (None, name):
            part()


if __name__ == "__main__":
    main()
