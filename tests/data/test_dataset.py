import shutil
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from radarc.data.dataset import Clip, read_dataset
from radarc.data.split import Demand, split_dataset
from radarc.errors import InputError
from radarc.models.hood.design import PAPER_RADAR
from radarc.models.hood.scenes import LABELS
from tests.support import save_recording

RADAR = replace(PAPER_RADAR, rx=1, chirps=2, samples=8, frame_period_s=1.0)
CLEAN = (
    "path,label,room,start,end\na,static,Küche,0,30.5\na,ood,Küche,40,90\nb,very_static,hall,,\n"
)


def record(folder, seed, radar=RADAR):
    frames = np.random.default_rng(seed).integers(0, 4096, (100, *radar.frame_shape), np.uint16)
    return save_recording(folder, radar, frames)


@pytest.fixture
def read(tmp_path):
    record(tmp_path / "a", 0)
    record(tmp_path / "b", 1)

    def read(text):
        (tmp_path / "labels.csv").write_text(text, "utf-8")
        return {
            e.path.name: (e.room, e.clips) for e in read_dataset(tmp_path / "labels.csv", LABELS)
        }

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\N{ZERO WIDTH NO-BREAK SPACE}" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace("30.5", "30,5"),
        CLEAN.replace(",", "\t"),
        "Our recordings,,,,\n\n" + CLEAN.replace("\n", "\n,,,,\n"),
        CLEAN.replace("path,label,room,start,end", "File, Class ,ROOM,Start (s),End (s)"),
        CLEAN.replace("very_static", "Very static").replace("40,90", "0:40,1:30"),
        CLEAN.replace("end", "duration").replace("40,90", "40,50"),
        "label,path,time span,room\nstatic,a,0-30.5,küche\nOOD,.\\a,40 to "
        "90,Küche\nvery-static,b,,Hall",
    ],
    ids=range(9),
)
def test_a_table_as_people_save_it(read, text):
    assert read(text) == {
        "a": ("küche", (Clip(0, 30.5, "static"), Clip(40, 90, "ood"))),
        "b": ("hall", (Clip(0, 100, "very_static"),)),
    }


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("label", "kind", "no header"),
        ("start", "start frame", "'start frame'"),
        (",end", ",till", "none named end"),
        ("start,end", "first_frame,last_frame", "'first_frame'"),
        ("ood", "empty", "row 3: the label 'empty'"),
        ("40,90", "20,90", "both static and ood"),
        ("40,90", "40,900", "not within the recording"),
        ("40,90", "90,40", "end is not after its start"),
        ("40,90", "noon,90", "'noon' is no time"),
        ("40,90", '40,"1,234"', "thousands or a decimal"),
        ("30.5", "30,5", "more cells"),
        ("b,very", "c,very", "c does not exist"),
        ("ood,Küche", "ood,hall", "is in both"),
    ],
)
def test_a_bad_table_names_its_cause(read, old, new, cause):
    with pytest.raises(InputError, match=cause):
        read(CLEAN.replace(old, new))


def test_folders_give_labels_and_rooms_and_a_copy_counts_once(tmp_path):
    record(tmp_path / "Static/office/first", 0)
    record(tmp_path / "very static/second", 1)
    record(tmp_path / "very static/office/third", 3)
    shutil.copytree(tmp_path / "very static/second", tmp_path / "very static/second copy")
    found = {(e.room, e.clips[0].label) for e in read_dataset(tmp_path, LABELS)}
    assert found == {("office", "static"), ("office", "very_static"), ("", "very_static")}
    assert len(read_dataset(tmp_path, LABELS)) == 3
    record(tmp_path / "ood/third", 2, replace(RADAR, chirps=4))
    with pytest.raises(InputError, match="chirps per frame"):
        read_dataset(tmp_path, LABELS)
    (tmp_path / "ood").rename(tmp_path / "Others")
    with pytest.raises(InputError, match="no folder of a label"):
        read_dataset(tmp_path, LABELS)


@pytest.fixture
def split(tmp_path):
    record(tmp_path / "static/a", 0)
    (entry,) = read_dataset(tmp_path, LABELS)

    def split(count, rooms, trained_on=()):
        entries = [replace(entry, fingerprint=str(i), room=f"r{i % rooms}") for i in range(count)]
        demands = {"static": Demand((0.6, 0.2, 0.2), (15, 5, 5))}
        return split_dataset(entries, [Counter(static=10)] * count, demands, (10, 1), trained_on)

    return split


def test_no_room_serves_two_purposes(split):
    found = split(30, rooms=10, trained_on={"0", "1", "2"})
    train, thresholds, test = ({e.room for e in own} for own in found.roles.values())
    assert found.by == "room" and [len(train), len(thresholds), len(test)] == [6, 2, 2]
    assert len(train | thresholds | test) == 10 and {"r0", "r1", "r2"} <= train


def test_one_room_is_split_by_recording(split):
    found = split(10, rooms=1)
    assert (found.by, list(map(len, found.roles.values()))) == ("recording", [6, 2, 2])


def test_too_little_data_says_how_much_is_needed(split):
    with pytest.raises(
        InputError,
        match=r"24 s to train, 14 s to fit .* 3 or more separate .* has 57 s in 3 recordings",
    ):
        split(3, rooms=3)
