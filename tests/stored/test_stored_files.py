"""Files as release 0.1.0 writes or documents them. Users have such files: never edit these to make a test pass."""

import csv
import json
import struct
from itertools import product
from pathlib import Path

from attrs import astuple, evolve

from egraph_backend import Options, load_shader, prove
from egraph_backend.extract.costs import Candidate, Weights
from egraph_backend.extract.models import cost_model
from egraph_backend.lang.library import shipped_library
from egraph_backend.launch.description import read_launch
from egraph_backend.machine.what_if import read_what_if
from egraph_backend.nir.abi_file import parse_abi_file
from egraph_backend.support.files import TextFile
from egraph_backend.tools.bench.comparison import read_results
from egraph_backend.tools.bench.sweep import read_sweep
from tests.helpers.commands import egb

HERE = Path(__file__).parent


def test_rules():
    results = prove(HERE / "mine.rules")
    names = ["xor", "twice", "mask", "zero", "negate", "add3", "bounds"]
    assert [(each.name, each.proved) for each in results] == [(f"stored-{name}", True) for name in names]
    assert {each.name: list(each.freedoms) for each in results if each.freedoms} == {"stored-zero": ["no_signed_zero"]}


def test_weights():
    model = cost_model(TextFile.of(HERE / "weights.toml"), shipped_library())
    assert model.weights == Weights(2, 0.5, 0.25, 0.125, 3, 1.5, (1, 4, 16.5))
    multiply = Candidate("v_mul_lo_u32", "valu", "sdwa", 12, ("vgpr", "literal"), 1, 0, 2, 8, 8, 64, 1)
    assert model.cost(multiply) == model.weights.cost(evolve(multiply, cycles=multiply.passes)) + 0.75 + 0.375
    assert [model.cost(evolve(multiply, name=name)) for name in ("v_lshl_or_b32", "v_lshl_add_u32")] == [20, 10]


def test_a_sweep():
    sweep = read_sweep(HERE / "sweep.toml", Options())
    assert list(sweep.targets) == ["gfx900", "gfx1030"]
    rule_sets = {"all": {}, "mine": {"rules": HERE / "mine.rules", "without": "sdwa"}}
    machines = {"real": None, "what_if.toml": HERE / "what_if.toml"}
    costs = {"cycles": "cycles", "weights.toml": HERE / "weights.toml"}
    assert {each.name: each.options for each in sweep.configurations} == {
        f"{r} {m} {c}": Options(level=1, extractor="ilp", machine=machines[m], cost=costs[c], **rule_sets[r])
        for r, m, c in product(rule_sets, machines, costs)
    }


def test_a_what_if_machine():
    imagined = read_what_if(TextFile.of(HERE / "what_if.toml"))
    machine = imagined.machine("gfx900", 64)
    assert "v_and3_b32" in machine.specs and "v_mad_mix_f32" not in machine.specs
    assert "v_add3_u32" in imagined.machine("gfx803", 64).specs
    assert (imagined.library.rules[-1].name, imagined.library.rules[-1].at.line) == ("v-and3", 9)
    lists = {
        "without_encodings": ["sdwa", "dpp8"],
        "single_bus": ["v_lshlrev_b64"],
        "keeps_other_half": ["v_mad_u16"],
        "early_clobber": ["v_mad_u64_u32"],
        "vgpr_file": [1024, 16],
        "sgpr_file": [1600, 32],
    }
    assert {name: list(getattr(machine.chip, name)) for name in lists} == lists
    features = {"vop3_literal": True, "inverse_two_pi": False, "sdwa_scalars": False}
    assert {name: machine.has(name) for name in features} == features
    values = {"constant_bus": 3, "vgprs": 128, "sgprs": 96, "most_waves": 12}
    assert {name: getattr(machine.chip, name) for name in values} == values


def test_results():
    read = {each.configuration: each.rows["gfx1030"] for each in read_results(HERE / "results.csv")}
    with (HERE / "results.csv").open(newline="") as file:
        written = list(csv.DictReader(file))
    assert len(written) == sum(map(len, read.values())) == 16
    for cells in written:
        row = read[cells["configuration"]][cells["shader"].removeprefix("'")]
        assert {name: str(value) for name, value in row.items()} == {
            name: cell.removeprefix("'") for name, cell in cells.items() if cell
        }
    assert read["all real cycles"]["lookup"].items() >= {"instructions": 29, "predicted_cost": 14.248}.items()
    assert "MaxWaves: 16 -> 12 (-25.00%)" in egb("report", HERE / "results.csv").stdout


def test_an_abi_file():
    text = (HERE / "lookup.json").read_text()
    described = parse_abi_file(text, "lookup.json")
    abi = described.abi
    assert (described.workgroup_size, described.shared_size) == ((4, 2, 1), 32)
    assert (abi.target, abi.wave_size, abi.float_mode, abi.address32_hi) == ("gfx1030", 32, 192, 0xFFFF8000)
    assert (abi.user_sgprs, abi.push_constant_size, abi.constant_data_offset) == (5, 4, 200)
    assert abi.constant_data == struct.pack("<32I", *(n * n for n in range(32)))
    assert list(map(astuple, abi.bindings)) == [(0, 0, "storage_buffer", 2, 0), (1, 3, "storage_buffer", 1, 0)]
    assert list(map(astuple, abi.arguments)) == [
        (each["name"], each["file"], each["reg"], each["size"]) for each in json.loads(text)["abi"]["args"]
    ]
    assert "Instrs: 32 -> 29 (-9.38%)" in egb("report", HERE, HERE / "results.csv").stdout


def test_a_launch(tmp_path):
    launch = read_launch(HERE / "launch.json", load_shader(HERE / "lookup.nir"))
    assert (launch.groups, launch.push_constants) == ((2, 1, 1), struct.pack("<I", 1000))
    places = [(each.set, each.binding, each.element, each.file) for each in launch.buffers]
    assert places == [(0, 0, 0, "buffers/keys.bin"), (0, 0, 1, "buffers/ones.bin"), (1, 3, 0, "buffers/found.bin")]
    assert egb("run", HERE / "lookup.nir", "--launch", HERE / "launch.json", "--out-dir", tmp_path).exit_code == 0
    found = struct.unpack("<16I", (tmp_path / "buffers/found.bin").read_bytes())
    assert list(found) == [1000 + ((index ^ 7) + 1) ** 2 for index in range(16)]
