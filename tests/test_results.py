"""Findings, messages, and results as they are stored."""

import pickle

import numpy as np
import pytest

from tbdesk.domain.errors import UnusableImage
from tbdesk.domain.findings import Finding, HeartRatio, Region
from tbdesk.domain.language import Message, pack_message, unpack_message
from tbdesk.domain.results import Cavity, LungMeasures, Measured, MemberScore, NotScreened, Screened
from tbdesk.domain.thresholds import Thresholds
from tbdesk.workspace.stored_results import pack_result, unpack_result

SQUARE = ((0.1, 0.1), (0.2, 0.1), (0.2, 0.2), (0.1, 0.2))
LUNG = LungMeasures(2000.0, 0.1, 0.2)


def screened(*findings, **more):
    return Screened(0.5, "m", "h", Thresholds(0.1, 0.9), findings=findings, **more)


def test_a_finding_names_each_of_its_places_once():
    places = (Region("right", "upper", SQUARE), Region("right", "upper", SQUARE), Region("left", "lower", SQUARE))
    assert Finding("shadowing", 0.9, 0.5, places).describe() == [
        "Shadowing in the right upper zone",
        "Shadowing in the left lower zone",
    ]
    assert Finding("effusion", 0.9, 0.5, places[2:]).describe() == ["Fluid around the left lung"]
    assert Finding("effusion", 0.9, 0.5).describe() == ["Fluid around a lung"]


@pytest.mark.parametrize(
    ("age", "kinds"), [(None, ["large_heart"]), (3, ["pneumonia"]), (14.9, []), (15, ["large_heart"])]
)
def test_a_finding_is_named_only_at_the_ages_where_it_is_judged(age, kinds):
    result = screened(Finding("large_heart", 0.6, 0.55), Finding("pneumonia", 0.9, 0.5), Finding("nodule", 0.1, 0.5))
    assert [finding.kind for finding in result.present(age)] == kinds
    assert result.lung_findings == []


def test_a_message_keeps_its_template_and_values_on_every_way_that_it_travels():
    inner = Message.counted("{count} slice is missing", "{count} slices are missing", 2)
    message = Message("{cause}, in {name}", cause=UnusableImage(inner), name="{odd}")
    for copy in (
        pickle.loads(pickle.dumps(UnusableImage(message))).message,
        unpack_message(pack_message(message)),
        unpack_result(pack_result(NotScreened(message))).cause,
    ):
        assert copy == "2 slices are missing, in {odd}"
        assert copy.template == "{cause}, in {name}"
        assert copy.values["cause"].values == {"count": 2}


@pytest.mark.parametrize(
    "result",
    [
        screened(
            Finding("cavity", np.float32(0.75), 0.5, (Region("left", "upper", SQUARE),)),
            members=(MemberScore("a", 0.2, 0.8),),
            heart=HeartRatio(0.5, SQUARE[:2], SQUARE[2:]),
            affected_share=0.1,
            retake=(Message("Cut off"),),
        ),
        Measured(LUNG, LUNG, (Message("A note"),), (Cavity((1, 2, 3), 9.5, True),)),
        NotScreened(Message("Cut short"), "xray", may_pass=True),
    ],
)
def test_a_stored_result_comes_back_the_same(result):
    assert unpack_result(pack_result(result)) == result


def test_results_of_released_versions_are_read():
    film = unpack_result(
        '{"type": "Screened", "score": 0.2, "model": "m", "model_hash": "h", "members": [["a", 0.1, 0.7]], '
        '"thresholds": {"rule_out": null, "upper": 0.7}, "notes": ["Saved as {x}"], "doubts": [], '
        '"pneumonia": ["p", 0.9, 0.5]}'
    )
    assert film.findings == (Finding("pneumonia", 0.9, 0.5, model="p"),)
    assert str(film.notes[0]) == "Saved as {x}"
    scan = unpack_result('{"type": "Measured", "right": [2000, 0.1, 0.2], "left": [2000, 0.1, 0.2], "notes": []}')
    assert scan == Measured(LUNG, LUNG)
