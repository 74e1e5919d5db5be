import pytest
from methods.task import Task, performance


@pytest.fixture
def task(inputs):
    return Task(inputs.sentences, inputs.sample.prompts, inputs.sample.seed)


@pytest.fixture
def scanned(task, inputs):
    return task.first(inputs.sample.scanned)


@pytest.fixture
def scanned_deep(task, inputs):
    return task.first(inputs.sample.scanned_deep)


@pytest.fixture
def whole_model(gpt2, task):
    """A smaller sample is the start of this one, so `whole_model.margin[:96]` pairs with it."""
    return gpt2.run("task", performance, task)
