import random
import string
from dataclasses import replace

import pytest

from tbdesk.desk.people.edit import WouldMove
from tbdesk.domain.people.identity import Likeness, compare, is_placeholder
from tbdesk.domain.people.records import Identifier, Person
from tbdesk.domain.triage import reason
from tests.van import DAY, outcomes

SAME, UNSURE, DIFFERENT = Likeness


def someone(patient_id="P9", issuer="", **traits):
    return Person(identifiers=(Identifier(patient_id, issuer),), **traits)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ({"name": "Núñez José"}, {"name": "JOSE NUNEZ"}, SAME),
        ({"name": "O'Brien-Day Ann"}, {"name": "ann obrien day"}, SAME),
        ({"name": "Yamada Taro = 山田 太郎"}, {"name": "Taro Yamada"}, SAME),
        ({"name": "Yamada Taro = 山田 太郎"}, {"name": "山田 太郎"}, SAME),
        ({"name": "Unknown"}, {"name": "Ann Lee", "sex": "F"}, SAME),
        ({"patient_id": "p9 "}, {"issuer": "NORTH"}, SAME),
        ({"age": 40, "age_date": "2020-01-01"}, {"age": 46, "age_date": "2026-01-01"}, SAME),
        ({"age": 40, "age_date": "2020-01-01"}, {"age": 45}, SAME),
        ({"age": 40, "age_date": DAY}, {"birth_date": "1985-06-01"}, SAME),
        ({"name": "Okelo Sam"}, {"name": "Okello Sam"}, UNSURE),
        ({"name": "Catherine Achieng"}, {"name": "Achieng Katherine"}, UNSURE),
        ({"name": "Mwale Mohamed"}, {"name": "Mwale Muhammad"}, UNSURE),
        ({"name": "Yusuf Ali"}, {"name": "Aly Youssouph"}, UNSURE),
        ({"name": "Sam Okello"}, {"name": "Okello S John"}, UNSURE),
        ({"name": "Van der Berg Jan"}, {"name": "Jan Vanderberg"}, UNSURE),
        ({"name": "Ivanov Ivan"}, {"name": "Иванов Иван"}, UNSURE),
        ({"name": "Ann Lee", "sex": "F"}, {"name": "Ann Lee", "sex": "M"}, UNSURE),
        ({"name": "Ann Lee", "age": 19}, {"name": "Ann Lee", "age": 67}, UNSURE),
        ({"name": "Ann Lee", "birth_date": "1980-05-06"}, {"name": "Bo Diallo", "birth_date": "1980-05-06"}, UNSURE),
        ({"birth_date": "1980-05-06"}, {"birth_date": "1980-06-05"}, UNSURE),
        ({"name": "Okello Sam"}, {"name": "Okello Grace"}, DIFFERENT),
        ({"name": "राम"}, {"name": "सीता"}, DIFFERENT),
        ({"birth_date": "1980-05-06"}, {"birth_date": "1991-11-23"}, DIFFERENT),
        ({"sex": "F"}, {"sex": "M"}, DIFFERENT),
        ({"age": 40, "age_date": "2016-01-01"}, {"age": 40, "age_date": "2026-01-01"}, DIFFERENT),
        ({"age": 3, "age_date": DAY}, {"age": 6, "age_date": DAY}, DIFFERENT),
        ({"issuer": "NORTH", "name": "Ann"}, {"issuer": "SOUTH", "name": "Ann"}, DIFFERENT),
        ({"patient_id": "0", "name": "Ann"}, {"patient_id": "0", "name": "Ann"}, DIFFERENT),
    ],
)
def test_who_is_who(first, second, expected):
    assert compare(someone(**first), someone(**second)) is compare(someone(**second), someone(**first)) is expected


def test_placeholders():
    assert all(map(is_placeholder, ["", " ", "ANONYMOUS", "Anonymized", "unknown", "0", "0000", "N/A", "-", "NO ID"]))
    assert not any(map(is_placeholder, ["007", "A", "X", "X1", "ANON17", "10", "0-1"]))


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ({"name": "Núñez José"}, {"name": "NUNEZ JOSE"}, "tb"),
        ({"name": "Okelo Sam"}, {"name": "Okello Sam"}, "review"),
        ({"age": 67.0}, {"age": 19.0}, "normal"),
        ({"issuer": "NORTH"}, {"issuer": "SOUTH"}, "normal"),
        ({"patient_id": "ANONYMOUS"}, {"patient_id": "ANONYMOUS"}, "normal"),
    ],
)
def test_a_positive_test_reaches_the_same_person_and_nobody_else(van, first, second, expected):
    earlier = van.film(**{"patient_id": "P9"} | first)
    van.result(earlier, "positive", rifampicin="resistant")
    later = van.film(**{"patient_id": "P9", "date": "2026-03-09"} | second)
    assert outcomes(earlier, later) == ["tb", expected]
    assert bool(later.facts.resistance) == (expected == "tb")


def test_an_unsure_pair_lifts_both_ways_until_it_is_parted_or_merged(van, desk):
    first, second = van.film("P9", name="Okelo Sam"), van.film("P9", name="Okello Sam")
    assert (outcomes(first, second), van.step(first)) == (["normal", "normal"], "assess")
    van.state(second, hiv=True)
    assert (outcomes(first, second), first.facts.hiv) == (["review", "review"], None)
    assert "may be the same person" in reason(desk.records.result(first), first.facts)
    van.decide(first, "clear")
    assert van.step(first) == "assess"

    van.do("part", first.person_id, second.person_id)
    assert (outcomes(first), van.step(first), van.people.unsure_pairs()) == (["normal"], "none", [])
    desk.editor.undo()
    van.do("merge", first.person_id, second.person_id)
    assert (first.facts.hiv, first.visit_id, van.step(first)) == (True, second.visit_id, "assess")
    third = van.film("P9", name="Okello Sam", date="2026-03-03")
    assert third.person_id == first.person_id

    desk.editor.undo()
    assert first.person_id != second.person_id == third.person_id
    assert (first.facts.hiv, first.is_unsure, third.facts.hiv) == (None, True, True)


def test_a_film_with_only_a_shared_id_joins_neither_person_and_a_later_film_does_not_clear_it(van):
    ann, bo = van.film("P9", name="Ann Lee"), van.film("P9", name="Bo Diallo")
    van.result(ann, "positive")
    bare = van.film("P9")
    assert outcomes(ann, bo, bare) == ["tb", "normal", "review"]
    assert van.film("P9", name="Ann Lee").person_id == ann.person_id
    van.film("P9", name="Carmen Silva")
    assert outcomes(bare) == ["review"]
    assert len(van.people.with_id("p9")) == 3


def test_a_queue_number_that_is_used_every_day_still_finds_its_people(van):
    names = ["".join(random.Random(number).choices(string.ascii_lowercase, k=12)) for number in range(40)]
    films = [van.film("17", name=name) for name in names]
    assert len({film.person_id for film in films}) == 40
    assert van.film("17", name=names[0]).person_id == films[0].person_id
    van.register("17", name="Okelo Sam", cough=True)
    assert outcomes(van.film("17", name="Okello Sam")) == ["review"]


def test_a_film_joins_whoever_was_registered_for_it(van):
    person = van.register("Q1", name="Imara Juma", age=30, cough=True)
    assert van.step(person) == "test"
    study = van.film("Q1", name="JUMA IMARA", date="2026-03-03", sex="F")
    [visit] = van.chart(person).visits
    assert (study.visit_id, study.outcome.code, study.header.age) == (visit.id, "review", 30)
    assert van.register("Q1", phone="0700 1").id == person.id
    assert van.chart(person).person.sex == "F"


def test_someone_registered_without_a_date_takes_that_of_their_film(van):
    person = van.register("Q1", date="", fever=True)
    study = van.film("Q1", date="2020-05-05")
    assert (outcomes(study), [visit.date for visit in van.chart(person).visits]) == (["review"], ["2020-05-05"])


def test_undoing_a_registration_leaves_the_film_a_person_of_its_own(van, desk):
    person = van.register("Q1", hiv=True)
    study = van.film("Q1", "tb")
    desk.editor.undo()
    assert (van.people.chart(person.id), study.facts.hiv, van.step(study)) == (None, None, "test")


def test_a_picture_takes_the_age_of_the_person_whom_it_is_given(van):
    child, photo = van.film("K6", age=6.0), van.film(date="", instance_uid="")
    van.do("identify", photo.id, someone("K6"))
    assert (photo.person_id, outcomes(photo), photo.has_wrong_id) == (child.person_id, ["review"], False)


def test_a_typed_id_shows_both_people_before_it_moves_a_study(van, desk):
    ann, bo = van.film("A", name="Ann Lee"), van.film("B", name="Bo Diallo")
    van.result(ann, "positive")
    van.decide(ann, "refer")
    ann_id = ann.person_id
    for stated in (someone("B"), someone("C"), someone("A", name="Bo Diallo")):
        with pytest.raises(WouldMove, match="Ann Lee"):
            van.do("identify", ann.id, stated)
    van.do("identify", ann.id, someone("B"), confirmed=True)
    assert (ann.person_id, ann.reading, ann.has_wrong_id, bo.has_wrong_id) == (bo.person_id, "refer", True, True)
    assert (outcomes(bo), van.people.case(ann_id).due.step.code) == (["normal"], "treat")
    desk.editor.undo()
    assert (ann.person_id, outcomes(ann), bo.has_wrong_id) == (ann_id, ["tb"], False)


def test_a_study_can_be_parted_from_its_person(van):
    first, second = van.film("P9"), van.film("P9")
    van.state(first, hiv=True)
    van.do("move_study", second.id, None)
    assert (outcomes(first, second), second.is_unsure) == (["review", "normal"], False)


def test_a_header_saved_again_is_the_same_study_with_its_person(van, desk):
    study = van.film("P9", name="Okelo Sam", image_key="k")
    desk.editor.set([study], "label:tb", "tb")
    assert van.film("P9", name="Okello Sam", image_key="k") is study
    assert (study.header.name, study.fields) == ("Okello Sam", {"label:tb": "tb"})
    van.result(study, "positive")
    van.film("P9", name="Okelloh Sam", image_key="k")
    assert van.film("P9", name="Okelloh Sam").person_id == study.person_id
    other = van.film("P10", name="Okello Sam")
    assert van.film("P10", name="Okello Sam", image_key="k") is study
    assert (outcomes(study, other), study.header.patient_id, study.has_wrong_id) == (["tb", "review"], "P9", True)


def test_a_corrected_age_outranks_the_header_and_a_stated_one_only_lowers_it(van):
    wrong, child = van.film("A", age=4.0), van.film("B", age=14.0)
    van.state(wrong, age=40.0)
    van.register("B", age=15.0)
    assert outcomes(wrong, child) == ["normal", "review"]


def test_a_corrected_id_ends_the_pair_that_it_made(van):
    study, person = van.film("P9", name="Okelo Sam"), van.register("P9", name="Okello Sam", hiv=True)
    assert outcomes(study) == ["review"]
    van.do("update", replace(person, identifiers=(Identifier("P90"),)))
    assert outcomes(study) == ["normal"]


def test_studies_that_an_older_release_joined_are_parted_when_their_issuers_are_read(van, desk):
    north, south = van.film("P9"), van.film("P9", date="2026-03-09")
    van.result(north, "positive")
    for study, issuer in ((north, "NORTH"), (south, "SOUTH")):
        source = study.row.source
        desk.records.store.remember([(study.id, source._replace(header=source.header._replace(issuer=issuer)))])
        desk.catch_up()
    assert (outcomes(north, south), south.is_unsure, south.has_wrong_id) == (["tb", "review"], True, False)


def test_what_is_said_of_one_study_rewrites_nothing_about_the_persons_others(van):
    child, second, third = van.film("P9", name="Ann Lee", age=6.0), van.film("P9"), van.film("P9")
    van.state(child, hiv=True)
    van.do("identify", second.id, Person(age=40.0))
    assert (child.facts.age, second.facts.age) == (6, 40)
    van.do("identify", third.id, someone(name="Bo Diallo"), confirmed=True)
    assert (child.header.name, third.header.name, third.facts.hiv) == ("Ann Lee", "Bo Diallo", None)


def test_moving_a_study_does_not_settle_an_unsure_pair(van):
    person, study = van.register("P9", name="Okelo Sam"), van.film("P9", name="Okello Sam")
    van.result(study, "positive")
    van.do("move_study", study.id, person.id)
    assert outcomes(study) == ["review"]


def test_an_id_given_to_a_training_film_joins_it_to_no_patient(van, desk):
    patient, training = van.film("1"), van.film(instance_uid="")
    desk.editor.set([training], "hiv", "yes")
    van.do("set_collection", [training.id], True)
    desk.editor.set([training], "patient_id", "1")
    assert (outcomes(patient), patient.is_unsure, training.header.patient_id) == (["normal"], False, "1")


def test_a_film_made_from_the_modality_worklist_joins_its_person(van):
    slashed, no_id = van.register("TB\\12", cough=True), van.register("", name="Ann Lee", cough=True)
    offered = van.chart(no_id).visits[0].study_uid
    assert van.film("TB/12").person_id == slashed.id
    assert van.film(name="Bo Diallo", study_uid=offered).person_id != no_id.id
    assert van.film(name="Ann Lee", study_uid=offered).person_id == no_id.id
