from oscluster.engine.program import MOCK_PLAN, prepare
from oscluster.testing import mock_program
from tests.support.stacks import plan_new_stack


def test_prepare_with_mock_plan_needs_no_project_state_or_cloud(tmp_path, monkeypatch):
    plan = plan_new_stack()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", "")

    def run_program():
        MOCK_PLAN.set(plan)
        context = prepare()
        return context.finish({"name": context.plan.name})

    stack = mock_program(run_program)
    assert (stack.outputs, stack.resources) == ({"name": "lab"}, [])
