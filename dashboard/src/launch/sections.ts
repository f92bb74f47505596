/** How the form groups a scenario's keys. One that no pattern knows gets a section of its own. */

import { grouped } from "../lists";
import type { Key } from "./choices";

/** In the order shown. A key goes to the first that matches it. */
const SECTIONS: [title: string, keys: RegExp][] = [
  ["Algorithm and transport", /^(algorithm|transport|maxUdpSize|mtl\.)/],
  ["Transport settings", /^(sidecar|streams)\./],
  ["Downgrade attacks", /^(adversary|resolver\.policy)$/],
  ["Resolver and servers", /^(resolver\.|zones\.((\w+\.)?software|answers)$)/],
  ["Population of servers", /^(network\.profile|zones\.(\w*[sS]ervers|signedShare|adoption))$/],
  ["Network", /^(network\.(?!client|root|tld|sld)|middlebox\.)/],
  ["Links of single nodes", /^network\./],
  ["Replayed traffic", /^workload\.(traffic|speed|copies|rate|duration|protocol)$/],
  ["Workload", /^workload\.(?!generated|ramp)/],
  ["Generated traffic and load ramp", /^workload\./],
  ["Root zone", /^zones\.root\./],
  ["TLD zone", /^zones\.tld\./],
  ["SLD zone", /^zones\.sld\./],
  ["Costly zones", /^costly\b/],
  ["A modelled algorithm of your own", /^modelled\./],
];

export function sectionsOf(keys: readonly Key[]): [string, Key[]][] {
  const titleOf = ({ name, path }: Key) =>
    SECTIONS.find(([, pattern]) => pattern.test(name))?.[0] ??
    (path.slice(0, -1).join(".") || "Others");
  const rank = (title: string) => {
    const at = SECTIONS.findIndex(([known]) => known === title);
    return at < 0 ? SECTIONS.length : at;
  };
  return grouped(keys, titleOf).toSorted(([a], [b]) => rank(a) - rank(b));
}

/** Whether every word of `search` is in the key's name, description or choices. */
export function matches(key: Key, search: string): boolean {
  const text = [key.name, key.description, ...(key.choices ?? [])].join(" ").toLowerCase();
  return search
    .toLowerCase()
    .split(/\s+/)
    .every((word) => text.includes(word));
}
