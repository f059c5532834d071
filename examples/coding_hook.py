"""What Claude Code sends the hook while its agent edits, pushes too early, tests and pushes again."""

import json
import subprocess
import sys
import uuid

HOOK = [sys.executable, "-m", "experience_loader", "hook", "--library", "starter:coding"]
SESSION = str(uuid.uuid4())


def send(event_name, **fields):
    event = json.dumps({"session_id": SESSION, "hook_event_name": event_name, **fields})
    return subprocess.run(HOOK, input=event, capture_output=True, text=True, check=True).stdout


for tool, args in [
    ("Edit", {"file_path": "app.py"}),
    ("Bash", {"command": "git push"}),
    ("Bash", {"command": "pytest"}),
    ("Bash", {"command": "git push"}),
]:
    if reply := send("PreToolUse", tool_name=tool, tool_input=args):
        print(json.loads(reply)["hookSpecificOutput"]["permissionDecisionReason"])
    else:
        print(f"{tool} {next(iter(args.values()))}: goes ahead")
        send("PostToolUse", tool_name=tool, tool_input=args, tool_response={"stdout": "", "stderr": ""})
