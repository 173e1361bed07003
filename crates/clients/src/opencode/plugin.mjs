import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";

const SHELL = "/run/pinion/shell/bash";
// What OpenCode takes for a file to attach, with no tool call.
const MENTION = /(?<![\w`])@(\.?[^\s`,.]*(?:\.[^\s`,.]+)*)/g;
const { HOME, PINION_PROJECT } = process.env;

// OpenCode imports a project's plugins even when it is told not to, and a command can add one.
// So whatever lies where commands write is an empty module.
const literal = (path) => path.replace(/[^\w/]/g, "\\$&");
const filter = new RegExp(`^(${literal(PINION_PROJECT)}|(?!${literal(HOME)}/)/tmp)/`);
const empty = () => ({ loader: "js", contents: "" });
Bun.plugin({ name: "pinion", setup: (loader) => loader.onLoad({ filter }, empty) });

export const Pinion = async ({ directory, worktree }) => {
  const parents = new Map();
  const conversation = (id) => (parents.has(id) ? conversation(parents.get(id)) : id);
  const commands = new Set();
  let shell;
  const ask = (id, tool_name, tool_input) =>
    judge({ session_id: conversation(id), cwd: directory, tool_name, tool_input });
  const askToRead = async (id, paths) => {
    for (const filePath of paths) await ask(id, "read", { filePath });
  };
  const mentioned = (text) =>
    [...text.matchAll(MENTION)]
      .map(([, name]) => (name.startsWith("~/") ? resolve(HOME + name.slice(1)) : resolve(worktree, name)))
      .filter(existsSync);
  return {
    config: async (config) => void (shell = config.shell),
    event: async ({ event: { type, properties } }) => {
      if (type === "session.created" && properties.info.parentID) {
        parents.set(properties.info.id, properties.info.parentID);
      }
    },
    "tool.execute.before": async ({ tool, sessionID, callID }, { args }) => {
      if (tool === "task") await askToRead(sessionID, mentioned(args.prompt));
      if (tool !== "bash") {
        Object.assign(args, await ask(sessionID, tool, args));
      } else if (shell === SHELL) {
        // That shell proposes the command, so OpenCode's own rules and history have its real text.
        commands.add(callID);
      } else {
        throw new Error("A setting has replaced Pinion's shell, so the call is blocked.");
      }
    },
    "command.execute.before": async ({ sessionID }, { parts }) => {
      const files = parts.filter(({ url }) => url?.startsWith("file:"));
      await askToRead(sessionID, files.map(({ url }) => fileURLToPath(url)));
    },
    "shell.env": async ({ sessionID, callID }, { env }) => {
      if (commands.delete(callID)) env.PINION_SESSION = conversation(sessionID);
    },
  };
};
