"""Coverage-guided fuzzing of one target with Atheris. See README.md."""

import sys
from importlib import import_module
from pathlib import Path
from tempfile import mkdtemp

import atheris

sys.path.insert(0, str(Path(__file__).parents[1]))


def main(module, name, *flags):
    with atheris.instrument_imports(include=["experience_loader"]):
        target = import_module(f"fuzz.{module}").TARGETS[name]
        for sample in target.samples:  # Much of the package is imported on first use.
            target.check(sample)
    from fuzz.harness import CPU_SECONDS, MEGABYTES

    folder = Path(mkdtemp(prefix=f"fuzz-{name}-"))
    (folder / "corpus").mkdir()
    for number, sample in enumerate(target.samples):
        (folder / "corpus" / str(number)).write_bytes(sample)
    words = (word.encode(errors="surrogatepass") for word in target.words or " ")
    quoted = ('"' + "".join(f"\\x{byte:02x}" for byte in word) + '"' for word in words if word)
    (folder / "words").write_text("\n".join(quoted), encoding="ascii")
    caps = [f"-timeout={CPU_SECONDS}", f"-rss_limit_mb={MEGABYTES}", "-max_total_time=60"]
    places = [f"-dict={folder / 'words'}", f"-artifact_prefix={folder}/", str(folder / "corpus")]
    atheris.Setup([sys.argv[0], *caps, *places, *flags], target.check)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
