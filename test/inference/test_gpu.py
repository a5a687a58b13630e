"""These need TensorRT and a GPU. `trundle doctor` makes the same comparison."""

import pytest

from trundle.errors import NoAccelerator
from trundle.inference.model import load_model, shipped_models
from trundle.models.self_test import compare_with_cpu


@pytest.mark.parametrize("device", ["gpu", "dla"])
@pytest.mark.parametrize("name", shipped_models())
def test_gpu_gives_the_cpus_results(name, device):
    try:
        comparison = compare_with_cpu(load_model(name), device)
    except NoAccelerator as error:
        pytest.skip(f"needs a GPU: {error}")
    assert comparison.passed, comparison
