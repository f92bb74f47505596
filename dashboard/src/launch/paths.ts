/** Finds a key as the service does: nested, dotted or both, and in any spelling. */

/** An axis is one step, dots and all: `["matrix", "network.loss"]`. */
export type Path = readonly string[];

/** Keys may be in any case, with `-` or `_` between words. */
export const fold = (key: string) => key.toLowerCase().replace(/[\s_-]/g, "");

export const isMapping = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/**
 * How many steps of `path` a written key covers, if it is on that path. `beyond` is the rest of a
 * dotted key that goes past its end. `done` leads to the mapping that has the key.
 */
export function reach(key: string, path: Path, done: Path = []) {
  for (let length = 1; length <= path.length; length++) {
    if (fold(key) === fold(path.slice(0, length).join("."))) return { length, beyond: "" };
  }
  const [first, axis] = [...done, ...path];
  const isAxis = first === "matrix" && axis !== undefined;
  if (isAxis || !fold(key).startsWith(`${fold(path.join("."))}.`)) return undefined;
  return { length: path.length, beyond: key.split(".").slice(path.length).join(".") };
}

/** Undefined if it is not set. A mapping may be gathered from several dotted keys. */
export function lookUp(within: unknown, path: Path, done: Path = []): unknown {
  let found: unknown;
  for (const [key, value] of isMapping(within) ? Object.entries(within) : []) {
    const reached = reach(key, path, done);
    if (!reached) continue;
    const { length, beyond } = reached;
    const rest = path.slice(length);
    const own = beyond ? { [beyond]: value } : value;
    const part = rest.length ? lookUp(own, rest, [...done, ...path.slice(0, length)]) : own;
    if (isMapping(found)) found = { ...found, ...(isMapping(part) ? part : {}) };
    else if (part !== undefined) found = part;
  }
  return found;
}
