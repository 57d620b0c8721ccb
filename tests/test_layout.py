"""The package's shape: which way imports point, what they cost, and who may know a backbone's name."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import tryon
from tryon.backbones import BACKBONES

PACKAGE = Path(tryon.__file__).parent
# Each imports only from those before it.
LAYERS = [
    *("errors", "imaging", "instruction", "settings", "io", "compute"),
    *("perception", "oano", "sampler", "request", "paste", "safety", "result", "backbones"),
    *("starts", "outfit", "pipeline"),
    *("datasets", "evaluation", "training", "ui", "benchmarks", "cli", "__main__"),
]
TREES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts).removesuffix(".__init__"): ast.parse(path.read_bytes())
    for path in PACKAGE.rglob("*.py")
    if path != PACKAGE / "__init__.py"
}


def imports_of(module):
    """The package's own modules, also those that a function or only the type checker imports."""
    names = set()
    for node in ast.walk(TREES[module]):
        if isinstance(node, ast.Import):
            names |= {alias.name.removeprefix("tryon.") for alias in node.names if alias.name.startswith("tryon.")}
        elif isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "tryon":
            wholes = (f"{node.module}.{alias.name}".removeprefix("tryon.") for alias in node.names)
            names |= {name if name in TREES else name.rpartition(".")[0] for name in wholes}
    return names & TREES.keys()


def layer_of(module):
    return LAYERS.index(module.split(".")[0])


def test_imports_point_one_way():
    graph = {module: imports_of(module) for module in TREES}
    assert "backbones.loading" in graph["pipeline"]
    assert not [(module, other) for module in graph for other in graph[module] if layer_of(other) > layer_of(module)]
    assert len(list(TopologicalSorter(graph).static_order())) == len(TREES)  # it raises on a cycle


@pytest.mark.parametrize("name", BACKBONES)
def test_only_its_own_folders_know_a_backbone(name):
    """The rest are the table, and what exists to train or to time one particular backbone."""
    own = (
        f"backbones.{name}",
        f"training.{name}",
        "training.recipes",
        "benchmarks",
        "cli.bench",
        "cli.data",
        "cli.train",
    )

    def knows(module):
        compared = (
            node for test in ast.walk(TREES[module]) if isinstance(test, ast.Compare) for node in ast.walk(test)
        )
        asks = any(isinstance(node, ast.Constant) and node.value == name for node in compared)
        return asks or any(other.startswith(own[0]) for other in imports_of(module))

    assert [module for module in TREES if not module.startswith(own) and knows(module)] == ["backbones"]


def imported_by(program):
    script = f"{program}\nimport sys; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_the_command_checks_its_arguments_without_torch():
    assert "torch" not in imported_by("import tryon.cli")


def test_a_try_on_without_a_prompt_imports_only_what_it_uses(person, garment):
    found = imported_by(f"from tryon import TryOn; TryOn.load('lite', device='cpu')({str(person)!r}, {str(garment)!r})")
    assert "transformers.models.dinov2.modeling_dinov2" in found
    unused = "gradio", "torchmetrics", "transformers.models.t5.modeling_t5", "tryon.backbones.flux.model"
    assert not found & set(unused)
