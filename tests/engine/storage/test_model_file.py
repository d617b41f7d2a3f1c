import io
import json
import pickle
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddflow import OddflowError, Scorer, operator
from oddflow.engine.storage import model_file


@pytest.fixture
def model(readings):
    scaled = operator("normalize")(exa=readings.select("heat", "flow")).exa
    clusters = operator("k_means", k=2)(exa=scaled)
    model = operator("detect_outlier_clustering")(exa=clusters.exa, mod=clusters.clu).mod
    store(model)
    return model


def store(model, path="m.oddmodel"):
    operator("store_model", path=path)(mod=model)


def load(path="m.oddmodel"):
    return operator("load_model", path=path)().mod


def rewrite(change):
    with zipfile.ZipFile("m.oddmodel") as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile("m.oddmodel", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in (entries | change(entries)).items():
            archive.writestr(name, data)


def npy(array, **header):
    stream = io.BytesIO()
    if header:
        np.lib.format.write_array_header_1_0(stream, header)
    else:
        np.save(stream, array)
    return stream.getvalue()


def test_the_same_model_gives_the_same_bytes(model, workdir):
    store(load(), "again.oddmodel")
    assert (workdir / "again.oddmodel").read_bytes() == (workdir / "m.oddmodel").read_bytes()


@pytest.mark.parametrize(
    ("array", "says"),
    [
        (npy(np.ones(2)), "changed after it was stored"),
        (npy(None, descr="<f8", fortran_order=False, shape=(10**13,)), "does not hold"),
        (npy(np.array([print], dtype=object)), "does not hold"),
    ],
    ids=["altered", "huge", "pickled"],
)
def test_a_replaced_array_is_refused(model, array, says):
    rewrite(lambda _: {"arrays/0.npy": array})
    with pytest.raises(OddflowError, match=says):
        load()


def test_a_newer_version_asks_for_an_upgrade(model):
    rewrite(lambda e: {"model.json": json.dumps(json.loads(e["model.json"]) | {"oddmodel": 99})})
    with pytest.raises(OddflowError, match=r"version 99.*Upgrade"):
        load()


def test_an_archive_that_unpacks_past_the_limit_is_refused(model, monkeypatch):
    monkeypatch.setattr(model_file, "MOST_BYTES", 1000)
    monkeypatch.setattr(model_file, "_MOST_JSON_BYTES", 10**5)
    rewrite(lambda _: {"arrays/9.npy": bytes(10**6)})
    with pytest.raises(OddflowError, match="past the limit"):
        load()


@pytest.mark.parametrize(("most", "stores"), [(10**6, True), (500, False)])
def test_whatever_is_stored_loads_however_long_its_description(model, monkeypatch, most, stores):
    """As that of a model with hundreds of groups and columns is."""
    monkeypatch.setattr(model_file, "MOST_BYTES", model.nbytes + most)
    monkeypatch.setattr(model_file, "_MOST_JSON_BYTES", 100)
    if stores:
        store(model, "long.oddmodel")
        assert load("long.oddmodel") == model
    else:
        with pytest.raises(OddflowError, match="past the limit"):
            store(model, "long.oddmodel")
        assert not Path("long.oddmodel").exists()


@pytest.mark.parametrize("centroids", [np.zeros((2, 9)), np.zeros(4), np.full((2, 2), np.nan)])
def test_bad_arrays_with_a_valid_checksum_never_reach_a_kernel(model, centroids):
    store(model.clusters.model_copy(update={"centroids": centroids}))
    with pytest.raises(OddflowError, match="centroids"):
        load()


@given(st.data())
def test_a_truncated_or_corrupted_file_is_refused_or_unharmed(model, workdir, data):
    whole = (workdir / "m.oddmodel").read_bytes()
    at, junk = data.draw(st.integers(0, len(whole) - 1)), data.draw(st.binary(max_size=8))
    tail = whole[at + len(junk) :] if junk else b""
    (workdir / "bad.oddmodel").write_bytes(whole[:at] + junk + tail)
    try:
        assert load("bad.oddmodel") == model
    except OddflowError as error:
        assert "bad.oddmodel" in str(error)


@pytest.mark.parametrize("declared", [None, 100], ids=["honest", "lying"])
@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2])
def test_a_zip_bomb_is_refused_without_being_unpacked(workdir, method, declared):
    with zipfile.ZipFile("m.oddmodel", "w", method) as archive:
        archive.writestr("model.json", bytes(2**24))
        entry = archive.getinfo("model.json")
        entry.file_size = declared or entry.file_size
    loader = operator("load_model", path="m.oddmodel")
    tracemalloc.start()
    try:
        with pytest.raises(OddflowError, match="damaged"):
            loader()
        assert tracemalloc.get_traced_memory()[1] < 2**22
    finally:
        tracemalloc.stop()


def test_what_a_model_has_cached_shows_in_no_copy_comparison_or_file(workdir):
    model = operator("gaussian_detector")(exa={"load": [48.0, 50, 51, 53]}).mod
    fresh = type(model)(**{name: getattr(model, name) for name in type(model).model_fields})
    Scorer(model)({"load": 1e9})
    assert type(model)(**dict(model)) == pickle.loads(pickle.dumps(model)) == fresh
    assert (hash(model), repr(model)) == (hash(fresh), repr(fresh))
    assert model.fences
    assert model.with_profile(None).fences is None
