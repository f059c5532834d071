"""Small chat transcripts, and the command run on them."""

import json
import re

from experience_loader.cli import main


def user(text):
    return [{"role": "user", "content": text}]


def agent(text):
    return [{"role": "assistant", "content": text}]


def call(tool, args, result):
    function = {"name": tool, "arguments": json.dumps(args)}
    content = result if isinstance(result, str) else json.dumps(result)
    return [
        {
            "role": "assistant",
            "content": None,
            "tool_calls": [{"id": "c", "type": "function", "function": function}],
        },
        {"role": "tool", "tool_call_id": "c", "content": content},
    ]


def shell(command, output="", code=0):
    return call("bash", {"command": command}, f"Exit code: {code}\n{output}")


def save(path, *runs):
    """Each run is a list of steps. One that ends in True or False has that outcome."""
    simulations = []
    for number, steps in enumerate(runs):
        outcome = {"reward_info": {"reward": float(steps[-1])}} if isinstance(steps[-1], bool) else {}
        messages = [message for step in steps if isinstance(step, list) for message in step]
        simulations.append({"id": f"{path.stem}-{number}", "messages": messages} | outcome)
    path.write_text(json.dumps({"simulations": simulations}), encoding="utf-8")
    return path


REQUESTS = [
    "Hi! I want to cancel the lamp that I bought.",
    "Hello, please cancel my last purchase, it was a mistake.",
    "I need to cancel an order of shoes.",
    "Could you cancel the kettle? I found it cheaper elsewhere.",
    "Please stop the delivery of my sofa and cancel it.",
    "I would like to cancel a gift for my niece.",
]


def cancellation(number, status="pending", request=None, **fields):
    order = {"order_id": f"W{number}4821937", "status": status, "total": 20 + number, **fields}
    about = {"order_id": order["order_id"]}
    result = (
        order | {"status": "cancelled"}
        if status == "pending"
        else "Error: a shipped order cannot be cancelled"
    )
    return [
        user(request or REQUESTS[number % len(REQUESTS)]),
        agent("Which order?"),
        user(f"It is {order['order_id']}."),
        call("get_order", about, order),
        agent(f"Shall I cancel {order['order_id']}?"),
        user("Yes, go ahead."),
        call("cancel_order", about, result),
    ]


def shop(path):
    return save(path, *map(cancellation, range(4)), cancellation(4, "shipped"), cancellation(5, "shipped"))


def customers_in(text, tau2_file):
    """The names, addresses and ids from that file's tool results that stand in the text."""
    fields = "first_name|last_name|user_id|reservation_id|order_id|address1|zip|email|dob"
    details = set(re.findall(rf'\\"(?:{fields})\\": \\"([^\\]{{3,}})', tau2_file.read_text(encoding="utf-8")))
    assert len(details) > 100
    return [detail for detail in details if re.search(rf"(?<!\w){re.escape(detail)}(?!\w)", text)]


class Learner:
    """An empty library, and `learn --json` on it."""

    def __init__(self, root, capsys):
        self.root, self._capsys = root, capsys
        (root / "experiences").mkdir(parents=True)

    def __call__(self, *arguments):
        code = main(["learn", *map(str, arguments), "--library", str(self.root), "--json"])
        out, err = self._capsys.readouterr()
        return (json.loads(out) if out else {}) | {"code": code, "stderr": err}

    def text(self, name):
        return (self.root / "experiences" / f"{name}.md").read_text(encoding="utf-8").partition("<!--")[0]

    def everything(self):
        return "\n".join(
            f"{p.name}\n{p.read_text(encoding='utf-8')}" for p in self.root.rglob("*") if p.is_file()
        )
