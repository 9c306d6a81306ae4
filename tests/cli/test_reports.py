"""`inspect`, `bench`, `profile`, `verify` and `devices`."""

import itertools
import json
import subprocess
from html.parser import HTMLParser

import onnx
import pytest
from tiny_models import DIGITS, parsed

FLOAT = DIGITS / "digits_f32.onnx"
MACS = 14 * 14 * 12 * 9 + 7 * 7 * 16 * 108 + 784 * 10


def test_inspect_tells_the_same_of_a_model_and_of_its_network(cli):
    cli("compile", FLOAT, "-o", "net.ingot")
    model, network = (json.loads(cli("inspect", file, "--json").stdout) for file in (FLOAT, "net.ingot"))
    assert model | {"name": "net.ingot"} == network
    assert network["macs"] == MACS
    assert network["inputs"] == [{"name": "image", "dtype": "float32", "shape": [1, 1, 28, 28]}]
    assert network["weight_bytes"] >= 4 * (108 + 16 * 108 + 7840)
    assert network["ram_bytes"] >= max(buffer["offset"] + buffer["bytes"] for buffer in network["buffers"])
    assert f"{MACS:,}" in cli("inspect", "net.ingot").stdout


def test_binutils_read_a_network(cli, tmp_path):
    cli("compile", FLOAT, "-o", "net.ingot")
    listing = subprocess.run(["objdump", "-d", tmp_path / "net.ingot"], capture_output=True, text=True, check=True)
    assert "<ingot_entry>:" in listing.stdout


def test_bench(cli):
    timing = json.loads(cli("bench", FLOAT, "--json", "--runs", 50, "--threads", 1).stdout)
    assert 0 < timing["min_us"] <= timing["median_us"] <= timing["p99_us"]
    assert (timing["runs"], timing["threads"], timing["device"]) == (50, 1, "cpu")


def test_profile_and_its_trace(cli, tmp_path):
    profile = json.loads(cli("profile", FLOAT, "--json", "--runs", 5, "--trace", "trace.json").stdout)
    steps = profile["steps"]
    assert profile["median_us"] == pytest.approx(sum(step["median_us"] for step in steps))
    assert sum(step["share"] for step in steps) == pytest.approx(1)
    assert all(step["share_of_peak"] > 0 for step in steps if step["macs"])
    assert any("conv1" in step["layers"] for step in steps)
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert [(event["name"], event["dur"]) for event in events] == [
        (step["layers"], step["median_us"]) for step in steps
    ]


def test_a_trace_has_no_overlaps_as_perfetto_reads_it(cli, tmp_path):
    layers = "".join(f"x{layer + 1} = MatMul(x{layer}, x0) " for layer in range(200))
    (tmp_path / "model.onnx").write_bytes(parsed(f"g (float[8, 8] x0) => (float[8, 8] x200) {{ {layers} }}"))
    cli("profile", "model.onnx", "--runs", 1, "--trace", "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert {(event["ph"], event["pid"], event["tid"]) for event in events} == {("X", 1, 1)}
    for earlier, later in itertools.pairwise(events):
        assert int(earlier["ts"] * 1000) + int(earlier["dur"] * 1000) <= int(later["ts"] * 1000)


def test_an_emulator_counts_and_stays_under_its_peak(cli):
    profile = json.loads(cli("profile", DIGITS / "digits_int8.onnx", "--json", "--device", "qemu:cortex-m4").stdout)
    assert profile["instructions"] == sum(step["instructions"] for step in profile["steps"])
    assert all(0 < step["share_of_peak"] <= 1 for step in profile["steps"] if step["macs"])


def test_names_stay_text_in_a_page_and_on_a_terminal(cli, tmp_path):
    name = "</td><script>\"'&*/\x1b[2J"
    model = onnx.load_from_string(parsed("g (float[4] x) => (float[4] y) { y = Relu(x) }"))
    model.graph.node[0].name = model.graph.node[0].output[0] = model.graph.output[0].name = name
    onnx.save(model, tmp_path / "model.onnx")
    assert "\x1b" not in cli("profile", "model.onnx", "--runs", 1, "--html", "page.html").stdout

    tags, texts = set(), []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.add(tag)
    parser.handle_data = texts.append
    parser.feed((tmp_path / "page.html").read_text())
    assert "svg" in tags
    assert "script" not in tags
    assert any(name in text for text in texts)


@pytest.mark.slow
@pytest.mark.parametrize("command", ["inspect", "profile"])
def test_chromium_shows_the_page(cli, tmp_path, command):
    steps = json.loads(cli(command, FLOAT, "--json", "--html", "page.html").stdout)["steps"]
    offline = ["unshare", "--map-root-user", "--net"]
    browser = [
        "chromium",
        "--headless",
        "--no-sandbox",
        f"--user-data-dir={tmp_path}/profile",
        "--enable-logging=stderr",
    ]
    shown = subprocess.run(
        [*offline, *browser, "--dump-dom", (tmp_path / "page.html").as_uri()],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "CONSOLE" not in shown.stderr
    assert shown.stdout.count("</circle>") == len(steps)
    assert "</rect>" in shown.stdout
    assert all(f">{step['layers']}\n</td>" in shown.stdout for step in steps)


def test_names_reach_neither_the_compiler_nor_a_shell(cli, tmp_path):
    name = "*/ \"\\\n#error PLANTED\n??/ $(touch PLANTED) `touch PLANTED` '; {0} %n ../"
    model = onnx.load_from_string(parsed("g (float[4] x) => (float[4] y) { y = Relu(x) }"))
    graph, node = model.graph, model.graph.node[0]
    graph.name = node.name = node.output[0] = graph.output[0].name = name
    node.input[0] = graph.input[0].name = name + "\\"
    file = "-$(touch PLANTED) '.onnx"
    onnx.save(model, tmp_path / file)

    cli("bench", f"./{file}", "--runs", 1, "--device", "local", env={"INGOT_KEEP": "kept"})
    sources = list(tmp_path.glob("kept/*/code.cpp"))
    assert sources
    assert not any("PLANTED" in source.read_text() for source in sources)

    cli("compile", f"./{file}", "-o", "net.ingot", "--target", "cortex-m4", "--emit-lib", "library")
    subprocess.run(["cc", "-fsyntax-only", "-Wall", "-Werror", "-xc", tmp_path / "library/net.h"], check=True)
    assert json.loads(cli("inspect", "net.ingot", "--json").stdout)["outputs"][0]["name"] == name
    assert not list(tmp_path.rglob("PLANTED"))


@pytest.mark.parametrize("precision", ["f32", "int8"])
def test_verify_passes_right_code(cli, tmp_path, precision):
    assert "agree" in cli("verify", DIGITS / f"digits_{precision}.onnx", "--input", DIGITS / "seven.png").stdout
    assert not list(tmp_path.iterdir())


def test_devices(cli):
    assert {device["name"]: device["available"] for device in json.loads(cli("devices", "--json").stdout)}["cpu"]


def test_ingot_keep_keeps_the_source(cli, tmp_path):
    cli("compile", FLOAT, env={"INGOT_KEEP": "kept"})
    assert any("ingot_entry" in source.read_text() for source in tmp_path.glob("kept/*/code.cpp"))
