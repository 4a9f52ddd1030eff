import contextlib
import random

import pytest

from tbdesk.domain.annotations import Change, pack
from tbdesk.domain.errors import UserError
from tbdesk.domain.facts import Lab
from tbdesk.domain.people.records import Identifier, Person
from tbdesk.domain.people.steps import NextStep
from tbdesk.domain.people.wording import describe_change
from tbdesk.workspace import backups
from tbdesk.workspace.edits import EditConflict
from tests.van import DAY, Van, outcomes

NAMES = ["", "", "Okelo Sam", "Okello Sam", "Ann Lee"]
DAYS = ["", DAY, DAY, "2026-03-05", "2025-06-01"]


def snapshot(van):
    return sorted(map(repr, van.people.charts())), {
        study.id: study.state for study in van.desk.records.studies.values()
    }


@pytest.mark.parametrize("seed", range(9))
def test_a_study_a_risk_or_a_positive_test_never_lowers_an_outcome_or_closes_a_case(van, desk, new_desk, seed):
    rng, policy = random.Random(seed), ("all", "flagged", "none")[seed % 3]
    desk.change_settings({"reading": policy})

    def anyone():
        return rng.choice(sorted(van.people.charts(), key=lambda chart: order.setdefault(chart.person.id, len(order))))

    def any_study():
        return rng.choice(list(desk.records.studies.values()))

    def traits():
        return {"name": rng.choice(NAMES), "age": rng.choice([None, None, 9.0, 14.0, 15.0, 40.0])}

    def film():
        shows, issuer = rng.choice(["normal", "normal", "review", "tb", "spoiled"]), rng.choice(["", "", "N", "S"])
        van.film(rng.choice(["A", "A", "B", "", "0"]), shows, date=rng.choice(DAYS), issuer=issuer, **traits())

    def row_of_a_sheet():
        risk = rng.choice(["cough", "hiv", "contact", "previous_tb"])
        van.register(rng.choice("ABC"), date=rng.choice(DAYS), name=rng.choice(NAMES), **{risk: True})

    def positive():
        van.result(anyone().person, "positive", reported=rng.choice(DAYS), rifampicin=rng.choice(["", "resistant"]))

    additions = [film, film, row_of_a_sheet, positive, lambda: van.state(anyone().person, hiv=True)]
    others = [
        lambda: van.do("merge", anyone().person.id, anyone().person.id),
        lambda: van.do("part", anyone().person.id, anyone().person.id),
        lambda: van.do("move_study", any_study().id, rng.choice([None, anyone().person.id])),
        lambda: van.register(rng.choice("ABC"), date=rng.choice(DAYS), cough=False, **traits()),
        lambda: van.decide(any_study(), rng.choice(["clear", "clear", "refer", "retake"])),
        lambda: van.end(anyone().person, rng.choice(["treatment", "not_tb", "lost"])),
        lambda: van.specimen(anyone().person),
        lambda: van.result(anyone().person, "negative", reported=rng.choice(DAYS)),
        desk.editor.undo,
        desk.editor.undo,
        desk.editor.redo,
    ]
    order = {}
    film()
    for _ in range(70):
        before = {study: study.outcome for study in desk.records.studies.values()}
        # The film that someone waits for does close that step, where nobody needs to read it.
        waits_for_a_film = () if policy == "all" else (NextStep.FILM, NextStep.RETAKE)
        was_open = {case.person.id for case in van.people.open_cases() if case.due.step not in waits_for_a_film}
        if rng.random() < 0.5:
            rng.choice(additions)()
            assert all(study.outcome <= outcome for study, outcome in before.items())
            assert was_open <= {case.person.id for case in van.people.open_cases()}
        else:
            with contextlib.suppress(EditConflict):
                rng.choice(others)()
        for study in desk.records.studies.values():
            assert study.visit_id in {visit.id for visit in van.chart(study).visits}

    # What was kept up step by step is what the records give afresh.
    kept = snapshot(van), van.people.open_cases()
    desk.database.query("INSERT INTO stale_cases SELECT id FROM people")
    again = Van(new_desk())
    assert (snapshot(again), again.people.open_cases()) == kept


def test_every_edit_is_undone_and_redone_exactly(van, desk):
    first, second = van.film("A", name="Okelo Sam"), van.film("A", name="Okello Sam", date="2026-03-03")
    training = van.film("T", admit=False)
    timeline = [snapshot(van)]
    for action in (
        lambda: van.register("B", hiv=True),
        lambda: van.specimen(first),
        lambda: van.result(first, "positive"),
        lambda: van.decide(second, "refer"),
        lambda: van.do("merge", first.person_id, second.person_id),
        lambda: van.end(first, "treatment"),
        lambda: van.do("move_study", second.id, None),
        lambda: van.do("set_collection", [second.id], True),
        lambda: van.do("set_collection", [training.id], False),
    ):
        action()
        timeline.append(snapshot(van))
    for expected in timeline[-2::-1]:
        assert desk.editor.undo()
        assert snapshot(van) == expected
    for expected in timeline[1:]:
        assert desk.editor.redo()
        assert snapshot(van) == expected


def test_an_undo_never_loses_what_another_window_added(van, desk, new_desk):
    person = van.register("A")
    Van(new_desk()).result(person, "positive")
    with pytest.raises(EditConflict):
        desk.editor.undo()
    assert van.step(person) == "treat"


def test_a_dry_run_and_a_failed_row_keep_nothing(van, desk):
    with van.people.edit(dry_run=True) as edit:
        person = edit.register(Person(name="Ann", hiv=True))
        assert van.step(person) == "assess"
    assert "HIV" not in describe_change(edit.changes[0])
    assert "HIV: yes" in describe_change(edit.changes[0], name_hiv=True)
    with van.people.edit() as edit:
        edit.register(Person(name="Bo"))
        with contextlib.suppress(UserError), edit.part_of():
            edit.take_specimen(edit.register(Person(name="Carmen")).id, taken="2999-01-01")
    assert [case.title for case in van.people.open_cases()] == ["Bo"]
    desk.editor.undo()
    assert not van.people.open_cases()


def test_history_says_who_changed_what_and_can_be_taken_back(van, desk):
    person = van.register("A", phone="1")
    desk.change_settings({"reader": "Nurse"})
    van.state(person, phone="2")
    [latest, *_] = van.people.history(person.id)
    assert (latest.reader, describe_change(latest.change)) == ("Nurse", "Person changed. Phone: 1 → 2")
    van.do("take_back", [latest.change])
    assert van.chart(person).person.phone == "1"


def test_people_are_found_by_any_of_their_words(van):
    person = van.register("KM-17", name="Núñez José", phone="0700 123 456", village="Kibera")
    van.register("KM-170", name="100% Other_")
    specimen = van.specimen(person)
    for text in ("nunez", "JOSÉ núñ", "0700123", "0700 123 456", "kibera", specimen.specimen):
        assert [case.person.id for case in van.people.search(text)] == [person.id], text
    assert [case.person.patient_id for case in van.people.search("km-17")] == ["KM-17", "KM-170"]
    assert van.people.search("%") == van.people.search("") == []


def test_a_collection_stays_out_of_the_programme_and_can_be_moved_either_way(van, desk):
    patient, training = van.film("1"), van.film("1", admit=False)
    desk.editor.apply([Change(training.id, "labs", "", pack([Lab(result="positive")]))])
    assert (outcomes(patient, training), training.next_step) == (["normal", "tb"], None)
    assert [case.due.step for case in van.people.open_cases()] == [NextStep.READ]

    other = van.film("2", "tb")
    desk.editor.set([other], "previous_tb", "yes")
    assert desk.move_folder([other.row.source.path], to_collection=True) == 1
    assert (len(list(van.people.charts())), other.facts.previous_tb, van.film("2").facts.previous_tb) == (1, True, None)
    desk.move_folder([other.row.source.path, training.row.source.path], to_collection=False)
    assert (van.step(other), van.step(patient), training.person_id) == ("test", "treat", patient.person_id)


def test_moving_a_film_to_a_collection_closes_no_registered_persons_case(van, desk):
    study = van.film("A")
    test = van.result(study, "positive")
    desk.move_folder([study.row.source.path], to_collection=True)
    assert van.step(test) == "treat"


def test_erasing_someone_leaves_no_trace_of_a_merge_that_was_undone(van, desk, home):
    kept, erased = van.register("A", name="Stays"), van.register("B", name="Secretname")
    van.do("merge", kept.id, erased.id)
    desk.editor.undo()
    desk.erase_person(erased.id)
    assert not any(b"secret" in path.read_bytes().lower() for path in home.rglob("*") if path.is_file())
    assert van.people.history(kept.id)


def test_a_person_is_erased_with_all_their_spellings_and_from_every_backup(van, desk, home):
    first, second = van.film("ERASEME", name="Secretname Sam"), van.film("ERASEME", name="Secretnam Sam")
    third = van.film("ERASEME", name="Stays Sam", birth_date="1980-01-02")
    with van.people.edit() as edit:
        edit.identify(first.id, Person(phone="Secretphone", birth_date="1980-01-02"))
        unfilmed = edit.register(Person(identifiers=(Identifier("SecretID"),), village="Secretvillage", hiv=True))
    van.specimen(second, specimen="Secretnumber")
    backups.back_up_if_due(desk.database)
    van.do("merge", first.person_id, second.person_id)
    van.do("merge", first.person_id, unfilmed.id)
    assert outcomes(third) == ["review"]

    desk.erase_person(first.person_id)

    [left] = desk.records.studies.values()
    assert (left.header.name, outcomes(left), left.is_unsure) == ("Stays Sam", ["normal"], False)
    held = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    assert (b"Stays" in held, b"secret" in held.lower()) == (True, False)
