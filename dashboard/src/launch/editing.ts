/** A copy of a YAML document, to edit without changing what an alias means or losing a comment. */

import {
  isAlias,
  isNode,
  isScalar,
  isSeq,
  parseDocument,
  visit,
  type Document,
  type Node,
  type Pair,
  type YAMLMap,
} from "yaml";

/** The library's own bound, 100, is below what the service takes. */
export const READING = { maxAliasCount: 100_000 };

export class Editing {
  readonly document: Document;
  /** What each alias stood for before any edit. */
  private readonly meanings = new Map<Node, unknown>();
  private readonly comments: string[];

  constructor(original: Document) {
    this.document = original.clone();
    this.comments = commentsOf(original);
    visit(this.document, { Alias: (_, alias) => void this.meanings.set(alias, this.read(alias)) });
  }

  valueOf(node: unknown): unknown {
    return isNode(node) ? node.toJS(this.document, READING) : node;
  }

  /** As Maps, which keep the order of keys that look like numbers. */
  private read(node: Node): unknown {
    return node.toJS(this.document, { ...READING, mapAsMap: true });
  }

  keyOf({ key }: Pair): string {
    return isMerge(key) ? "<<" : String(this.valueOf(key));
  }

  node(value: unknown): Node {
    return this.document.createNode(value, { flow: true, aliasDuplicateObjects: false });
  }

  /** `node`, with the comments of `old`. */
  inPlaceOf<T extends Node>(old: unknown, node: T): T {
    if (!isNode(old)) return node;
    return Object.assign(node, { comment: old.comment, commentBefore: old.commentBefore });
  }

  /** What an alias stands for, written out. */
  copy(alias: Node): Node {
    return this.inPlaceOf(alias, this.node(this.meanings.get(alias)));
  }

  /** Writes out what `<<` brings into `map`, if that includes a key that is `wanted`. */
  unmerge(map: YAMLMap, wanted: (key: string) => boolean) {
    const sources = map.items
      .filter(({ key }) => isMerge(key))
      .flatMap(({ value }) => (isSeq(value) ? value.items : [value]) as Node[])
      .flatMap((source) => this.read(source) as Map<unknown, unknown> | Map<unknown, unknown>[]);
    const merged = sources.flatMap((source) => [...source]);
    if (!merged.some(([key]) => wanted(String(key)))) return;
    const own = map.items.filter(({ key }) => !isMerge(key));
    const taken = new Set(own.map((pair) => this.keyOf(pair)));
    const added = merged
      .filter(([key]) => !taken.has(String(key)) && taken.add(String(key)))
      .map(([key, value]) => this.document.createPair(key, this.node(value)));
    map.items = [...added, ...own];
    this.keepMeanings();
  }

  /** Writes out each alias whose anchor has changed or gone. */
  private keepMeanings() {
    const text = (value: unknown) =>
      JSON.stringify(value, (_, inner: unknown) => (inner instanceof Map ? [...inner] : inner));
    visit(this.document, (_, node) => {
      if (!isAlias(node)) return undefined;
      const same =
        node.resolve(this.document) && text(this.read(node)) === text(this.meanings.get(node));
      return same ? undefined : this.copy(node);
    });
  }

  /** Comments whose keys are gone move to the end. */
  text(): string {
    this.keepMeanings();
    const text = this.document.toString({ flowCollectionPadding: false, lineWidth: 80 });
    const left = commentsOf(parseDocument(text));
    const lost = this.comments.filter((line) => {
      const at = left.indexOf(line);
      return at < 0 || !left.splice(at, 1);
    });
    return text + lost.map((line) => `#${line}\n`).join("");
  }
}

const isMerge = (key: unknown) => isScalar(key) && typeof key.value === "symbol";

function commentsOf(document: Document): string[] {
  const found: Node["comment"][] = [document.commentBefore, document.comment];
  visit(document, { Node: (_, node) => void found.push(node.commentBefore, node.comment) });
  return found.flatMap((comment) => comment?.split("\n") ?? []).filter((line) => line.trim());
}
