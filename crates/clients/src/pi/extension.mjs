
export default function (pi) {
  pi.on("tool_call", async ({ toolName, input }, { cwd, sessionManager }) => {
    const session_id = sessionManager.getSessionId();
    try {
      Object.assign(input, await judge({ session_id, cwd, tool_name: toolName, tool_input: input }));
    } catch (error) {
      return { block: true, reason: error.message };
    }
  });
}
