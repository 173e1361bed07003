// Pinion's hook for a client that has plugins in place of hooks. The client's own part follows.
import { spawn } from "node:child_process";

// Resolves to the input to use in place of the proposed one, if any. A refusal or a failure throws.
async function judge(call) {
  const hook = spawn("/run/pinion/pinion", ["hook", "--wrapped"], { stdio: ["pipe", "pipe", "ignore"] });
  let printed = "";
  hook.stdout.setEncoding("utf8").on("data", (text) => (printed += text));
  hook.stdin.on("error", () => {}).end(JSON.stringify({ hook_event_name: "PreToolUse", ...call }));
  const code = await new Promise((ended) => hook.on("error", ended).on("close", ended));
  if (code !== 0) throw new Error("Pinion's hook failed, so the call is blocked.");
  const verdict = JSON.parse(printed).hookSpecificOutput;
  if (verdict.permissionDecision !== "allow") throw new Error(verdict.permissionDecisionReason);
  return verdict.updatedInput;
}
