import ast
import shutil

import pytest

from replicate.experiments import norb
from replicate.fingerprint import PACKAGE, WRAPPERS, fingerprint


@pytest.fixture
def changes_hash(tmp_path):
    """Edit a copy of the library, and say whether the NORB chapter's hash notices."""

    def edit(file, old, new):
        copy = shutil.copytree(PACKAGE, tmp_path / "replicate")
        text = (copy / file).read_text()
        assert old in text
        (copy / file).write_text(text.replace(old, new))
        entries = (norb.load, norb.measure)
        return fingerprint(*entries, package=copy) != fingerprint(*entries)

    return edit


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("losses/springs.py", "distance.square() / 2", "distance.square() / 3"),
        ("training.py", "rate.step()", "pass"),
        ("training.py", "weight_decay=schedule.weight_decay", "eps=1"),  # inside a wrapper
        ("samplers.py", "(i != j)", "(i == j)"),
        ("models.py", "hidden: int = 20", "hidden: int = 21"),
        ("graphs.py", "turn <= azimuth_step", "turn < azimuth_step"),
        ("metrics.py", "np.median", "np.mean"),
        ("experiments/norb.py", "MASK_CONTRAST = 2.0", "MASK_CONTRAST = 1.0"),
        ("datasets/norb.py", 'convert("L")', 'convert("1")'),
    ],
)
def test_a_change_of_behaviour_changes_the_hash(changes_hash, file, old, new):
    assert changes_hash(file, old, new)


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("losses/springs.py", "Energy of a spring", "The energy of a spring"),
        ("losses/springs.py", "# Unlike sqrt", "# Not like sqrt"),
        ("losses/springs.py", "margin must be positive", "the margin must be positive"),
        ("losses/springs.py", "def attraction", "def unrelated(): ...\ndef attraction"),
        ("models.py", "kernel_size=6", "kernel_size=5"),  # the other network
    ],
)
def test_other_edits_do_not(changes_hash, file, old, new):
    assert not changes_hash(file, old, new)


def test_hashed_code_imports_only_in_the_way_that_the_hash_follows():
    unhashed = ("__init__.py", "cli.py", "own_data_options.py", "claims", "coursework")
    paths = [p for p in PACKAGE.rglob("*.py") if p.relative_to(PACKAGE).parts[0] not in unhashed]
    for path in paths:
        tree = ast.parse(path.read_bytes())
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                assert not any(alias.name.startswith("replicate") for alias in node.names), path
            if isinstance(node, ast.ImportFrom):
                assert node.level == 0, path
                if node.module.startswith("replicate"):
                    folder = PACKAGE.parent.joinpath(*node.module.split("."))
                    assert node in tree.body and node.module != "replicate", path
                    assert not any((folder / f"{a.name}.py").exists() for a in node.names), path


def test_only_the_real_wrappers_bear_the_names_that_the_hash_looks_through():
    trees = [(path.name, ast.parse(path.read_bytes())) for path in PACKAGE.rglob("*.py")]
    definitions = [
        (name, node.name)
        for name, tree in trees
        for node in ast.walk(tree)
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and node.name in WRAPPERS
    ]
    assert len(definitions) == len(WRAPPERS)
    assert {name for name, _ in definitions} == {"checkpoints.py", "acceleration.py"}
