/** The scenario being written. Its YAML is the one copy: the form reads it, and edits it in place. */

import {
  isAlias,
  isCollection,
  isMap,
  isNode,
  isSeq,
  parseDocument,
  YAMLMap,
  type Document,
  type Node,
  type Pair,
} from "yaml";

import { Editing, READING } from "./editing";
import { isMapping, lookUp, reach, type Path } from "./paths";

export class Draft {
  private readonly document: Document;
  /** With aliases and merge keys resolved. Undefined unless the text is a mapping, or empty. */
  readonly value: Record<string, unknown> | undefined;

  constructor(
    readonly text: string,
    /** The edit that made it. */
    private readonly last?: { from: Draft; path: Path },
  ) {
    // `compat` quotes text such as `1_000`, which the service's reader would take for a number.
    this.document = parseDocument(text, { merge: true, compat: "yaml-1.1" });
    this.value = resolved(this.document);
  }

  get editable(): boolean {
    return this.value !== undefined;
  }

  get(path: Path): unknown {
    return lookUp(this.value, path);
  }

  /**
   * Changes this key and no other, and keeps every comment. `undefined` removes the key, and any
   * section that it empties.
   */
  with(path: Path, value: unknown): Draft {
    // Keystrokes in one field are one edit, so clearing it on the way to a new value loses nothing.
    const again = this.last?.path.join("\n") === path.join("\n");
    const from = again ? this.last.from : new Draft(this.text);
    if (JSON.stringify(from.get(path)) === JSON.stringify(value)) {
      return new Draft(from.text, { from, path });
    }
    const editing = new Editing(from.document);
    const { document } = editing;
    if (!isMap(document.contents)) document.contents = new YAMLMap(document.schema);
    change(editing, document.contents as YAMLMap, path, value);
    return new Draft(editing.text(), { from, path });
  }
}

function resolved(document: Document): Record<string, unknown> | undefined {
  try {
    const value: unknown = document.toJS(READING) ?? {};
    // Throws if an alias stands within its own anchor.
    JSON.stringify(value);
    return isMapping(value) && document.errors.length === 0 ? value : undefined;
  } catch {
    // The service says what is wrong.
    return undefined;
  }
}

/** Where part of a path is written. */
interface Place {
  map: YAMLMap;
  pair: Pair;
  /** What is left of the path after this key. Empty also for a dotted key that goes past it. */
  rest: Path;
  exact: boolean;
}

/** Outermost first. Each becomes the document's own, shared with no alias or merge key. */
function places(editing: Editing, map: YAMLMap, path: Path, done: Path = []): Place[] {
  editing.unmerge(map, (key) => reach(key, path, done) !== undefined);
  return map.items.flatMap((pair) => {
    const reached = reach(editing.keyOf(pair), path, done);
    if (reached === undefined) return [];
    const rest = path.slice(reached.length);
    const place = { map, pair, rest, exact: !reached.beyond };
    if (rest.length && isAlias(pair.value)) pair.value = editing.copy(pair.value);
    if (!rest.length || !isMap(pair.value)) return [place];
    return [place, ...places(editing, pair.value, rest, [...done, ...path.slice(0, -rest.length)])];
  });
}

function change(editing: Editing, root: YAMLMap, path: Path, value: unknown) {
  const found = places(editing, root, path);
  const own = found.filter(({ rest }) => rest.length === 0);
  const kept = value === undefined ? undefined : own.find(({ exact }) => exact);
  if (kept) kept.pair.value = rewritten(editing, kept.pair.value, value);

  const shrunk = new Set<unknown>();
  for (const place of found.toReversed()) {
    const { map, pair } = place;
    const emptied = shrunk.has(pair.value) && isMap(pair.value) && pair.value.items.length === 0;
    if (own.includes(place) ? place === kept : !emptied) continue;
    map.items = map.items.filter((other) => other !== pair);
    shrunk.add(map);
  }
  if (value === undefined || kept) return;

  const standing = found.filter(({ map, pair }) => map.items.includes(pair));
  const [deepest] = standing.toSorted((a, b) => a.rest.length - b.rest.length);
  if (deepest && !isMap(deepest.pair.value)) {
    deepest.pair.value = editing.inPlaceOf(deepest.pair.value, editing.node({}));
  }
  const { document } = editing;
  const [key, ...inner] = deepest?.rest ?? path;
  const nested = inner.reduceRight<unknown>(
    (below, step) => ({ [step]: below }),
    editing.node(value),
  );
  (deepest ? (deepest.pair.value as YAMLMap) : root).items.push(document.createPair(key, nested));
}

/** Items that stay in a list or a mapping keep their nodes, and so their style and comments. */
function rewritten(editing: Editing, old: unknown, value: unknown): Node {
  const fresh = editing.node(value);
  if (!isCollection(old) || !isCollection(fresh) || isSeq(old) !== isSeq(fresh)) {
    return editing.inPlaceOf(old, fresh);
  }
  const identity = (item: unknown) =>
    JSON.stringify(
      isNode(item)
        ? editing.valueOf(item)
        : [editing.keyOf(item as Pair), editing.valueOf((item as Pair).value)],
    );
  const unused: unknown[] = [...old.items];
  const items = fresh.items.map((item: unknown) => {
    const at = unused.findIndex((other) => identity(other) === identity(item));
    return at < 0 ? item : unused.splice(at, 1)[0];
  });
  return Object.assign(old, { items });
}
