/** What a form can offer. It comes from the service's JSON Schemas, so a new key needs no code. */

import { api } from "../api/client";
import { whole } from "../format";
import type { Path } from "./paths";

export const useChoices = () =>
  api.useQuery("get", "/api/choices", undefined, { staleTime: Infinity });

export const useModelled = () =>
  useChoices()
    .data?.algorithms.filter((algorithm) => algorithm.modelled)
    .map(({ name }) => name) ?? [];

/** A line about an algorithm or a transport. */
export function useAbout(): (name: string) => string | undefined {
  const { algorithms = [], transports = [] } = useChoices().data ?? {};
  return (name) => {
    const found = algorithms.find((algorithm) => algorithm.name === name);
    return found
      ? `Keys of ${whole(found.publicKeyBytes)} bytes, signatures of ${whole(found.signatureBytes)}`
      : transports.find((transport) => transport.name === name)?.description;
  };
}

export interface Schema {
  $ref?: string;
  $defs?: Record<string, Schema>;
  anyOf?: Schema[];
  properties?: Record<string, Schema>;
  items?: Schema;
  enum?: string[];
  type?: string | string[];
  title?: string;
  description?: string;
  default?: unknown;
}

export interface Key {
  path: Path;
  /** The path, dotted. */
  name: string;
  /** What its field is called, if not by its name. */
  label?: string;
  title?: string;
  description: string;
  choices?: string[];
  /** It takes a list. */
  several: boolean;
  /** It takes text alone, so `1` or `true` is not to be read as anything else. */
  textual: boolean;
  /** It is a section such as `ramp`, which `{}` turns on. Its keys follow it. */
  isSwitch?: boolean;
  default: unknown;
  /** It always has a value, so its list offers no default. */
  required?: boolean;
}

const SWITCHES = ["workload.ramp", "costly"];

export function keysOf(root: Schema, defaults?: unknown): Key[] {
  const resolved = (schema: Schema): Schema => {
    const options = schema.anyOf?.filter((option) => option.type !== "null");
    const inner =
      options?.length === 1 ? options[0] : root.$defs?.[schema.$ref?.split("/").pop() ?? ""];
    return inner ? { ...resolved(inner), ...schema } : schema;
  };
  const walk = (given: Schema, path: Path, fallback: unknown): Key[] => {
    const schema = resolved(given);
    const key = {
      path,
      name: path.join("."),
      title: schema.title,
      description: schema.description?.replaceAll("`", "") ?? "",
      choices: schema.type === "boolean" ? ["true", "false"] : (schema.enum ?? schema.items?.enum),
      several: schema.type === "array",
      textual: (schema.items ?? schema).type === "string",
      default: fallback ?? schema.default,
    };
    if (!schema.properties) return [key];
    const inner = Object.entries(schema.properties).flatMap(([name, child]) =>
      walk(child, [...path, name], (fallback as Record<string, unknown> | null)?.[name]),
    );
    return SWITCHES.includes(key.name) ? [{ ...key, isSwitch: true }, ...inner] : inner;
  };
  return walk(root, [], defaults);
}
