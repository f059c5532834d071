"""What the words of one simple command say: which program really runs, and what it does."""

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from experience_loader.format.patterns import regex
from experience_loader.gate.coding.calls import SOMEWHERE, patched_paths

SHELLS = frozenset("ash bash dash ksh sh zsh".split())

# Each wrapper, with those of its options that take a value.
_UV = (
    "--with --with-editable --with-requirements --from -p --python --project --directory --package --extra "
    "--group --only-group --no-group --env-file --index --index-url -w"
)
_WRAPPERS = {
    "sudo": "-u -g -h -p -C -D -R -T -U --user --group --chdir",
    "doas": "-u -C",
    "env": "-u -C --unset --chdir",
    "timeout": "-k -s --kill-after --signal",
    "nice": "-n --adjustment",
    "time": "-f -o",
    "stdbuf": "-i -o -e",
    "xargs": "-a -d -E -I -L -n -P -s",
    "xvfb-run": "-n -s -f -e",
    "exec": "-a",
    "npx": "-p --package -w --workspace",
    "npm exec": "-p --package -w --workspace",
    "uv run": _UV,
    "uvx": _UV,
    "conda run": "-n -p --name --prefix --cwd",
    "pipx run": "--spec --python",
    "pixi run": "-e --environment",
    "coverage run": "--source --rcfile --include --omit --data-file",
} | dict.fromkeys(
    "command,nohup,cross-env,bunx,pnpx,corepack,pnpm exec,pnpm dlx,yarn exec,yarn dlx,bun x,poetry run,pipenv run,"
    "pdm run,hatch run,rye run,bundle exec".split(","),
    "",
)
# The options that take a value and may stand before a subcommand.
_GLOBAL_OPTIONS = {
    "git": "-C -c --git-dir --work-tree --namespace --config-env",
    "npm": "--prefix -C -w --workspace --registry --loglevel",
    "pnpm": "-C --dir -F --filter",
    "yarn": "--cwd",
    "bun": "--cwd -F --filter",
    "uv": "--directory --project --cache-dir --config-file",
    "poetry": "-C --directory -P --project",
    "pip": "--python --proxy --cache-dir",
    "make": "-C -f --directory",
    "go": "-C",
    "cargo": "-C -Z --config",
    "docker": "-H --host -c --context",
    "kubectl": "-n --namespace --context --kubeconfig",
    "python": "-W -X",
}
_FOLDER_OPTIONS = {
    "git": "-C",
    "npm": "--prefix -C",
    "pnpm": "-C --dir",
    "yarn": "--cwd",
    "bun": "--cwd",
    "uv": "--directory --project",
    "poetry": "-C --directory -P --project",
    "make": "-C --directory",
}
_CONTAINERS = ("docker", "docker-compose", "podman", "podman-compose")
# Most options of `run` and `exec` take a value. These do not.
_CONTAINER_FLAG = regex(
    r"-[itTPq]+|-[^=]+=.*|--(?:rm|init|interactive|tty|no-\w+|build|privileged|read-only|service-ports"
    r"|remove-orphans|use-aliases|quiet(?:-\w+)?)"
)
_TEST_RUNNERS = frozenset(
    "ava bats behave ctest jest mocha nose2 nosetests nox pest phpunit py.test pytest rspec tox unittest vitest".split()
)
# These take any number of targets. For the others, `test` has to be the subcommand.
_BUILD_TOOLS = frozenset("gradle gradlew just make mvn mvnw ninja rake sbt task xcodebuild".split())
_TEST_SUBCOMMAND = frozenset(
    "bazel bazelisk bun cabal cargo composer cypress dart deno django-admin dotnet flutter go hatch lein manage.py "
    "meson mix ng npm nx playwright pnpm rails stack swift turbo yarn zig".split()
)
_RUNS_NOTHING = frozenset(
    "--help -h --version --collect-only --co --fixtures --markers --list --listTests --no-run --dry-run "
    "-DskipTests -DskipTests=true".split()
)
_DRY_RUN = {"make": r"-[Bikrs]*[nqt][Biknrs]*|--just-print|--recon|--question|--touch"}
_DRY_RUN |= dict.fromkeys(("just", "ninja", "rake", "task"), "-n|--dry") | {"gradle": "-m", "gradlew": "-m"}
_TEST_TARGET = regex(r"(?:.*:)?(?:tests?|nextest)(?:[:_-].*|[A-Z].*)?")
_TEST_SCRIPT = regex(r"(?:run[_-]?)?tests?\.\w+|run[_-]?tests?|test_.*\.(?:py|sh)|.*_test\.(?:py|sh)")
_ASSIGNMENT = regex(r"[A-Za-z_]\w*=")
_MOST_PATTERNS = 100


class Program(NamedTuple):
    name: str
    args: list[str]
    via: list[str]
    executable: str = ""
    """The word that starts it, as spelled. For `python -m`, that is Python."""
    folders: tuple[str, ...] = ()
    """What options such as `git -C` name."""

    @property
    def subcommand(self) -> str:
        return next(iter(_after_options(self.args, _GLOBAL_OPTIONS.get(self.name, ""))), "")

    @property
    def operands(self) -> list[str]:
        return [word for word in self.args if word and not word.startswith("-")]


def unwrap(words: list[str]) -> Program:
    """The program at the heart of `sudo env A=1 uv run python -m pytest`."""
    via: list[str] = []
    executable = words[0]
    while True:
        name, args = _name(words[0]), words[1:]
        inner = _wrapped(name, args)
        if not inner or len(via) >= 20:
            own = _after_options(args, _GLOBAL_OPTIONS[name]) if name == "git" else args
            searched = args[: len(args) - len(own)] if name == "git" else args
            return Program(name, own, via, executable, _values(searched, _FOLDER_OPTIONS.get(name, "")))
        via.append(name)
        executable = executable if name in ("python", "py") else inner[0]
        words = inner


def runs_tests(program: Program) -> bool:
    name, operands = program.name, program.operands
    if _RUNS_NOTHING.intersection(program.args):
        return False
    if name in _DRY_RUN and any(re.fullmatch(_DRY_RUN[name], word) for word in program.args):
        return False
    if name in _CONTAINERS:
        return _container_runs_tests(program)
    if name in _BUILD_TOOLS:
        targets = (
            word
            for before, word in zip(["", *program.args], program.args, strict=False)
            if before not in ("-x", "-C")
        )
        return any(_TEST_TARGET.fullmatch(word) or word in ("check", "verify") for word in targets)
    if name in _TEST_SUBCOMMAND:
        first, second, *_ = (*_after_options(program.args, _GLOBAL_OPTIONS.get(name, "")), "", "")
        target = second if first in ("run", "run-script", "task") and name not in ("go", "cargo") else first
        return (
            bool(_TEST_TARGET.fullmatch(target)) or target in _TEST_RUNNERS or (name, target) == ("npm", "t")
        )
    if name in ("python", "node", "php", "ruby", *SHELLS) and "-c" not in program.args[:1]:
        script = _name(program.subcommand)
        is_asked = operands[1:2] in (["test"], ["tests"])
        return is_asked or "--test" in program.args or bool(_TEST_SCRIPT.fullmatch(script))
    is_script = name.endswith((".py", ".sh")) or program.executable.startswith("./")
    is_asked = is_script and operands[:1] in (["test"], ["tests"])
    return is_asked or name in _TEST_RUNNERS or bool(_TEST_SCRIPT.fullmatch(name))


def _container_runs_tests(program: Program) -> bool:
    """The container is no wrapper, since what runs inside sees other files and another environment."""
    words = _after_options(program.args, _GLOBAL_OPTIONS["docker"] + " -f --file -p --profile --env-file")
    if words[:1] in (["compose"], ["container"]):
        words = _after_options(
            words[1:], "-f --file -p --project-name --project-directory --profile --env-file"
        )
    if words[:1] not in (["run"], ["exec"]):
        return False
    at = 1
    while at < len(words) and words[at].startswith("-"):
        if re.fullmatch(r"-[itT]*d[itT]*|--detach", words[at]):
            return False
        at += 1 if _CONTAINER_FLAG.fullmatch(words[at]) else 2
    if not (command := words[at + 1 :]):
        return words[at:] in (["test"], ["tests"])
    inner = unwrap(command)
    if inner.name in SHELLS and inner.args[:1] in (["-c"], ["-lc"], ["-ec"]):
        script = "".join(inner.args[1:2])
        steps = [] if re.search(r"[;|\n]", script) else [step.split() for step in script.split("&&")]
        return any(step and runs_tests(unwrap(step)) for step in steps)
    return runs_tests(inner)


def written_paths(program: Program, given_input: str) -> list[str]:
    """The files that a well-known editing command changes. `given_input` is its here-document."""
    name, args, operands = program.name, program.args, program.operands
    if name in ("apply_patch", "applypatch", "patch") or (name, program.subcommand) == ("git", "apply"):
        only_looks = {"--check", "--stat", "--dry-run"}.intersection(args)
        return [] if only_looks else patched_paths("\n".join([given_input, *args]))
    if name in ("sed", "perl") and any(re.match(r"-[Enprsuz0]*i|--in-place", word) for word in args):
        scripts = {args[at + 1] for at, word in enumerate(args[:-1]) if re.fullmatch(r"-[a-zE]*[ef]", word)}
        return ([word for word in operands if word not in scripts] if scripts else operands[1:]) or [
            SOMEWHERE
        ]
    if name == "git" and program.subcommand in ("mv", "rm"):
        return operands[1:]
    if name == "find":
        return _changed_by_find(args)
    if name == "cp":
        return operands[-1:]
    return operands if name in ("tee", "mv", "rm") else []


def _changed_by_find(args: list[str]) -> list[str]:
    """What it finds is spelled as a pattern, such as `./*.py`."""
    roots = list(takewhile(lambda word: not word.startswith(("-", "(", "!")), args)) or [SOMEWHERE]
    names = () if {"!", "-not", "-prune"}.intersection(args) else _values(args, "-name -iname")
    is_few = 0 < len(roots) * len(names) <= _MOST_PATTERNS
    found = [f"{root.rstrip('/')}/{name}" for root in roots for name in names] if is_few else roots
    written = [path for inner in _run_by_find(args) for path in written_paths(inner, "")]
    named = [path for path in written if "{}" not in path]
    return found + named if "-delete" in args or named != written else named


def _run_by_find(args: list[str]) -> Iterator[Program]:
    remaining = iter(args)
    for word in remaining:
        if word in ("-exec", "-execdir"):
            command = list(takewhile(lambda word: word not in (";", "+"), remaining))
            if command and (inner := unwrap(command)).name != "find":
                yield inner


def _values(args: list[str], options: str) -> tuple[str, ...]:
    names, values = options.split(), []
    for word, following in zip(args, [*args[1:], ""], strict=False) if names else ():
        name, equals, value = word.partition("=")
        if name in names:
            values.append(value if equals else following)
    return tuple(values)


def _name(word: str) -> str:
    """`pip` for `.venv/bin/pip3.11`, and `jest` for `jest@29`."""
    name = word.replace("\\", "/").rpartition("/")[2].removesuffix(".exe").removesuffix(".cmd")
    versioned = re.fullmatch(r"(python|pip)[\d.]*|([\w-]+)@[\w.^~-]+", name)
    return (versioned[1] or versioned[2]) if versioned else name


def _wrapped(name: str, args: list[str]) -> list[str]:
    if name in ("python", "py"):
        options = args[: len(args) - len(_after_options(args, "-W -X"))]
        return args[options.index("-m") + 1 :] if "-m" in options else []
    if name == "command" and {"-v", "-V"}.intersection(args[:1]):
        return []
    if name not in _WRAPPERS:
        subcommand, *args = _after_options(args, _GLOBAL_OPTIONS.get(name, "")) or [""]
        name = f"{name} {subcommand}"
    inner = _after_options(args, _WRAPPERS[name]) if name in _WRAPPERS else []
    start = int(name == "timeout")
    while start < len(inner) and _ASSIGNMENT.match(inner[start]):
        start += 1
    return inner[start:]


def _after_options(words: list[str], with_value: str) -> list[str]:
    at, takes_value = 0, with_value.split()
    while at < len(words) and words[at].startswith(("-", "+")):
        at += 2 if words[at] in takes_value else 1
    return words[at:]
