import fc from "fast-check";
import { Document, isMap, parse, visit, YAMLMap, type Node } from "yaml";

import type { Verdict } from "../src/api/schema";
import { percent, signed } from "../src/format";
import { Draft } from "../src/launch/draft";
import { isMapping, type Path } from "../src/launch/paths";
import { asTyped, doubts, typed, typedList } from "../src/launch/typing";
import { withOption } from "../src/studies/options";
import { expect, test } from "./fixtures";

const SEEDED = { seed: 14, includeErrorInReport: true };
const under = (sections: string[], keys: string[]) =>
  sections.flatMap((section) => keys.map((key) => [...section.split("."), key]));
const PATHS: Path[] = [
  ["description"],
  ["maxUdpSize"],
  ...under(["network", "network.client", "network.sld"], ["delay", "loss"]),
  ...under(["zones.tld", "zones.sld"], ["ttl", "denial"]),
  ...under(["workload.ramp"], ["start", "limit"]),
  ...under(["middlebox"], ["drop"]),
  ...under(["matrix"], ["algorithm", "network.tcp.initialWindow"]),
];
const VALUES = ["10ms", 5, 0.5, "a: b", "#1", "no", "1_000", "*a", "<<", "1", ["x", "y"], ["y", 2]];

const path = fc.constantFrom(...PATHS);
const value = fc.constantFrom<unknown>(...VALUES);

/** YAML that sets these keys, in whichever ways `toss` picks. It gives a number below its bound. */
function written(settings: Map<Path, unknown>, toss: (bound: number) => number): string {
  const document = new Document({}, { merge: true, compat: "yaml-1.1" });
  const spellings = [
    (key: string) => key,
    (key: string) => key.toUpperCase(),
    (key: string) => key.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`),
  ];
  for (const [steps, each] of settings) {
    const keys: string[] = [];
    for (const [n, step] of steps.entries()) {
      // An axis keeps the name that it is given, and a mapping has one spelling.
      const spell = steps[0] === "matrix" ? undefined : spellings[toss(6)];
      const dotted = n > 0 && toss(5) === 0;
      keys.push(dotted ? `${keys.pop()}.${spell?.(step) ?? step}` : (spell?.(step) ?? step));
    }
    document.setIn(keys, document.createNode(each));
  }

  // Anchors under `global`, which pqdns ignores, and on the scenario's own values.
  const shared = new YAMLMap();
  const seen = new Map<string, Node>();
  let count = 0;
  const share = (node: Node) => {
    shared.set(`s${shared.items.length}`, node);
    return document.createAlias(node as YAMLMap, `a${count++}`);
  };
  const reworked = (node: Node): Node => {
    const content = JSON.stringify(node);
    const twin = seen.get(content);
    if (twin && toss(3)) return document.createAlias(twin as YAMLMap, `a${count++}`);
    if (isMap(node) && node.items.length && toss(3) === 0) {
      const merged = Object.assign(new YAMLMap(), { items: node.items.splice(0, 1 + toss(2)) });
      // Overridden, until that key is cleared.
      for (const pair of node.items.slice(0, toss(2))) merged.set(pair.key, "hidden");
      node.items.unshift(document.createPair("<<", toss(3) ? share(merged) : merged));
    } else if (isMap(node)) {
      for (const pair of node.items) pair.value = reworked(pair.value as Node);
      node.flow = toss(2) === 0;
    }
    seen.set(content, node);
    return node;
  };
  const root = document.contents as YAMLMap;
  for (const pair of root.items) pair.value = reworked(pair.value as Node);
  if (shared.items.length) root.items.unshift(document.createPair("global", shared));
  visit(document, {
    Scalar: (at, node) => {
      if (toss(5) === 0) node[at === "key" ? "commentBefore" : "comment"] = ` note ${count++}`;
    },
  });
  return document.toString().replaceAll('"<<":', "<<:");
}

/** Each key that is set, dotted. An empty mapping counts, as it may turn something on. */
const flat = (within: unknown, at = ""): [string, unknown][] =>
  isMapping(within) && (!at || Object.keys(within).length)
    ? Object.entries(within).flatMap(([key, inner]) => flat(inner, at ? `${at}.${key}` : key))
    : [[at, within]];

test("after any edits, the form shows what was typed, and the service reads the same", async ({
  service,
}) => {
  const scenario = fc.record({
    // Few values, so that sections come out alike and can be aliases of each other.
    settings: fc.array(fc.tuple(path, fc.oneof(fc.constant("10ms"), value)), { size: "medium" }),
    tosses: fc.infiniteStream(fc.nat(59)),
    edits: fc.array(fc.tuple(path, fc.option(value, { nil: undefined, freq: 2 }))),
  });
  const property = fc.asyncProperty(scenario, async ({ settings, tosses, edits }) => {
    const wanted = new Map(settings);
    let draft = new Draft(written(wanted, (bound) => (tosses.next().value as number) % bound));
    const story = [draft.text];
    const notes = () => draft.text.match(/# note \d+/g)?.toSorted();
    const comments = notes();
    for (const [edited, to] of edits) {
      draft = draft.with(edited, to);
      story.push(`# ${edited.join(".")} = ${JSON.stringify(to)}\n${draft.text}`);
      if (to === undefined) wanted.delete(edited);
      else wanted.set(edited, to);
    }
    const verdict = await service.json<Verdict>("/api/scenarios/check", { yaml: draft.text });
    const stored = flat({ ...verdict.scenario, global: undefined });
    const shown = PATHS.map((each) => [each.join("."), draft.get(each)]);
    const typedIn = Object.fromEntries([...wanted].map(([each, to]) => [each.join("."), to]));
    expect(
      {
        shown: Object.fromEntries(shown) as object,
        stored: Object.fromEntries(stored),
        notes: notes(),
      },
      [...story, JSON.stringify(verdict.problems)].join("---\n"),
    ).toEqual({ shown: typedIn, stored: typedIn, notes: comments });
  });
  await fc.assert(property, { ...SEEDED, numRuns: 200 });
});

const edited = (text: string, key: string, ...values: unknown[]) =>
  values.reduce<Draft>((draft, to) => draft.with(key.split("."), to), new Draft(text)).text;

test("an edit touches as little of the text as it can", () => {
  expect(edited("name: a\n", "workload.ramp.start", 5, undefined)).toBe("name: a\n");
  expect(edited("name: a\nworkload: {ramp: {start: 5}}\n", "workload.ramp.start", undefined)).toBe(
    "name: a\n",
  );
  expect(edited("network: {delay: &d 5ms, client: {delay: *d}}\n", "network.delay", "8ms")).toBe(
    "network: {delay: 8ms, client: {delay: 5ms}}\n",
  );
  expect(
    edited("zones:\n  tld: &z {ttl: 1h, denial: nsec3}\n  sld: *z\n", "zones.sld.ttl", "2h"),
  ).toBe("zones:\n  tld: &z {ttl: 1h, denial: nsec3}\n  sld: {ttl: 2h, denial: nsec3}\n");
  expect(edited("# why\nseed: 1 # lucky\nname: a\n", "seed", undefined, 2)).toBe(
    "# why\nseed: 2 # lucky\nname: a\n",
  );
  expect(edited("matrix:\n  seed:\n    - 1 # one\n    - 2\n", "matrix.seed", [1, 3])).toBe(
    "matrix:\n  seed:\n    - 1 # one\n    - 3\n",
  );
  expect(parse(edited("\uFEFFname: a\r\nnetwork:\r\n", "network.delay", "1ms"))).toEqual({
    name: "a",
    network: { delay: "1ms" },
  });
  expect(
    ["a: &a {b: *a}", "a: *b", "[a]", "a: [b"].filter((text) => new Draft(text).editable),
  ).toEqual([]);
});

test("a number is read as it was meant, however it is written, or else refused", () => {
  const locale = fc.constantFrom("en", "de", "fr", "de-CH", "en-IN", "cs");
  const number = fc.tuple(fc.nat(10 ** 7), fc.constantFrom(1, 1, 10, 100)).map(([n, by]) => n / by);
  const outcomes = { read: 0, refused: 0 };
  const property = fc.property(
    fc.array(number, { minLength: 1, maxLength: 3 }),
    locale,
    fc.constantFrom(", ", "; ", ",", " "),
    (numbers, where, between) => {
      const texts = numbers.map((each) => each.toLocaleString(where));
      // Where a point is the decimal mark, as on these pages, `1.234` is not in doubt.
      fc.pre(!texts.some((text) => /^\d{1,3}\.\d\d[1-9]$/.test(text)));
      const readings = [
        [typed(texts[0] ?? ""), numbers[0]],
        [typedList(texts.join(between)), numbers],
      ];
      for (const [read, meant] of readings) {
        // The service refuses text where it needs a number.
        const refused = [read].flat().some((each) => typeof each === "string");
        if (!refused) expect(read).toEqual(meant);
        outcomes[refused ? "refused" : "read"]++;
      }
    },
  );
  fc.assert(property, { ...SEEDED, numRuns: 1000 });
  expect(Math.min(outcomes.read, outcomes.refused)).toBeGreaterThan(200);

  expect(["0,5", "12 500", "1,000,000", "1e3", "10ms", "5 #x", ".inf"].map(typed)).toEqual([
    ...[0.5, 12500, 1e6, 1000],
    ...["10ms", "5 #x", ".inf"],
  ]);
  expect(doubts(typedList("12,500")).join()).toContain("write 12500 or 12.5; for two, 12, 500");
  for (const text of ["12,500", "1.000"]) expect(doubts(typed(text)), text).toHaveLength(1);
  for (const text of ["0,1%", "10,20ms", "1 2"]) expect(doubts(typedList(text))).toHaveLength(1);
  expect(doubts(typedList("1ms,5ms, 0.5ms; 7ms"))).toEqual([]);
});

test("a list reads back as it is shown", () => {
  const item = fc.constantFrom<unknown>("10ms", 5, 0.5, true, null, "a, b", [1, 2], { a: [1, 2] });
  fc.assert(
    fc.property(fc.array(item), (list) => {
      expect(typedList(asTyped(list))).toEqual(list);
    }),
    SEEDED,
  );
});

test("a study's modelled algorithm is covered for as long as it is defined", () => {
  const edit = fc.oneof(
    fc.tuple(fc.constant(["modelled", "signatureBytes"]), fc.constantFrom(100, undefined)),
    fc.tuple(fc.constant(["algorithm"]), fc.subarray(["ed25519", "mayo-1", "modelled"])),
  );
  const property = fc.property(fc.array(edit), (edits) => {
    let draft = new Draft("");
    for (const [at, to] of edits) {
      draft = withOption(draft, at, to);
      const { algorithm = [], modelled } = draft.value as {
        algorithm?: string[];
        modelled?: object;
      };
      if (at[0] === "modelled") expect(draft.get(at)).toBe(to);
      else expect(algorithm).toEqual(expect.arrayContaining(to as string[]));
      if (modelled && algorithm.length) expect(algorithm).toContain("modelled");
    }
  });
  fc.assert(property, SEEDED);
});

test("rounding hides no failure and invents no change", () => {
  expect([0, 1e-6, 0.125, 0.99999, 1, null].map(percent).join()).toBe(
    "0%,<0.1%,12.5%,>99.9%,100%,–",
  );
  expect([-0.001, 20.04, null].map((value) => signed(value)).join()).toBe("0.00,+20.0,–");
});
