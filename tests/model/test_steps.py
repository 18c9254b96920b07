from aiox_delegate.model.task import StepResult, covered_by_all, settled_steps

STEPS = [
    StepResult("S1", "the whole", "criteria", "", ("AC1",)),
    StepResult("S2", "a part", "attestation", "", parent="S1"),
    StepResult("S3", "confessed", "its own id", ""),
    StepResult("S4", "a criterion", "its criterion", "", ("AC2",)),
]


def done(met, attested):
    return [step.id for step in settled_steps(STEPS, met, attested) if step.done]


def test_a_step_waits_for_its_parts():
    assert (done(["AC1"], []), done(["AC1"], ["S2"])) == ([], ["S1", "S2"])


def test_attesting_all_settles_neither_a_confession_nor_an_unmet_criterion():
    assert done([], covered_by_all(STEPS)) == ["S1", "S2"]
    assert done(["AC2"], ["S3"]) == ["S3", "S4"]
