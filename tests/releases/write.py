"""Writes a release's fixture, with that release's own code.

    git archive COMMIT | tar -x -C RELEASE
    python tests/releases/write.py RELEASE tests/releases/VERSION.tar.xz

A released fixture is never written again. The films are drawn, and the people are invented.
"""

import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import cv2

from tbdesk.imaging.drawn_files import dicom, picture
from tbdesk.imaging.phantoms import chest, chest_ct, lung_field

VAN = Path("/tmp/van")
FILMS = {
    "treated": (True, {"PatientID": "T1", "PatientName": "Amani^Tatu"}),
    "resistant": (False, {"PatientID": "R1", "PatientName": "Baraka^Rose"}),
    "cleared": (False, {"PatientID": "C1", "PatientName": "Chebet^Cleo"}),
    "reopened": (False, {"PatientID": "O1", "PatientName": "Odongo^Omar"}),
    "awaited": (False, {"PatientID": "W1", "PatientName": "Wanjiru^Wema"}),
    "okelo": (False, {"PatientID": "P9", "PatientName": "Okelo^Sam"}),
    "okello": (False, {"PatientID": "P9", "PatientName": "Okello^Sam"}),
    "old": (False, {"PatientID": "P5", "PatientAge": "067Y"}),
    "young": (False, {"PatientID": "P5", "PatientAge": "019Y"}),
}
FACTS = """path,patient_id,age,hiv,symptoms,lab_test,lab_date,lab_result,resistance
films/treated.dcm,,,,yes,Xpert,2024-03-03,positive,sensitive
films/resistant.dcm,,,yes,,Xpert,2024-03-03,positive,resistant
films/okelo.dcm,,,,,Smear,2024-03-04,positive,
films/old.dcm,,,yes,,,,,
films/child.png,K6,6,,,,,,
"""
ENTRIES = """
from pathlib import Path
from tbdesk.desk.desk import Desk
desk = Desk(Path("workspace").absolute())
studies = {Path(study.row.source.path).stem: study for study in desk.records.studies.values()}
for name, field, value in (
    ("treated", "reading", "refer"), ("treated", "follow_up", "treated"), ("cleared", "contact", "yes"),
    ("cleared", "reading", "clear"), ("reopened", "reading", "clear"), ("reopened", "symptoms", "yes"),
    ("awaited", "reading", "refer"), ("awaited", "follow_up", "sample_taken"), ("treated", "note", "Left apex"),
    ("treated", "label:tb", "normal"), ("treated", "label:tb", "tb"),
):
    desk.editor.set([studies[name]], field, value)
desk.close()
"""


def small(seed, sick=False):
    return cv2.resize(chest(seed, sick), (256, 256), interpolation=cv2.INTER_AREA) // 4 * 4


def ct_picture(seed):
    scan = chest_ct()[0]
    return (
        ((scan[len(scan) // 3 + seed].clip(-1000, 400) + 1000) / 1400 * 255).astype("uint8").repeat(2, 0).repeat(2, 1)
    )


def main(release, target):
    def run(*words):
        environment = {"TBDESK_HOME": str(VAN / "workspace"), "PYTHONPATH": str(release), "LOGNAME": "Nurse"}
        subprocess.run([sys.executable, *words], cwd=VAN, env=os.environ | environment, check=True)

    def tbdesk(line):
        run("-m", "tbdesk", *line.split())

    VAN.mkdir()
    for seed, (name, (sick, tags)) in enumerate(FILMS.items()):
        dicom(
            VAN / "films" / f"{name}.dcm", small(seed, sick), **{"StudyDate": "20240302", "PatientAge": "040Y"} | tags
        )
    picture(VAN / "films" / "child.png", small(20))
    picture(VAN / "training" / "labelled.png", small(21, sick=True))
    picture(VAN / "mask.png", cv2.resize(lung_field().astype("uint8") * 255, (256, 256), interpolation=0))
    (VAN / "facts.csv").write_text(FACTS)
    (VAN / "labels.csv").write_text("path,label,mask,lab_result\ntraining/labelled.png,tb,mask.png,positive\n")
    (VAN / "boxes.csv").write_text("path,finding,x0,y0,x1,y1\ntraining/labelled.png,cavity,60,50,90,80\n")
    is_first = not (release / "docs" / "scan-models.md").exists()
    for seed in range(16):
        label = "tb" if seed % 2 else "normal"
        picture(VAN / "taught" / (label if is_first else "xray") / f"{seed}.png", chest(100 + seed, label == "tb"))
        if not is_first:
            picture(VAN / "taught" / "ct" / f"{seed}.png", ct_picture(seed))
    tbdesk("screen films --patients facts.csv --out results.csv")
    tbdesk("labels import labels.csv")
    run("-c", ENTRIES)
    tbdesk("backup backup.sqlite")
    # The smallest model that each release can export: a network, or a cross-validated SVM.
    if is_first:
        tbdesk("train --task tb --name ours --recipe baseline --set input_px=32 --set epochs=3 --labels taught")
        tbdesk("screen films --model ours --out ours.csv")
    else:
        tbdesk("train --task modality --name ours --recipe texture-svm --labels taught")
    tbdesk("models export ours ours.tbmodel")
    pack(target)


def pack(target):
    shutil.rmtree(VAN / "taught")
    with tarfile.open(target, "w:xz") as archive:
        for path in sorted(VAN.iterdir()):
            archive.add(path, path.name, filter=lambda entry: entry.replace(uname="", gname="", deep=False))
    shutil.rmtree(VAN)


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), Path(sys.argv[2]))
