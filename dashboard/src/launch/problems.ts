import type { FieldProblem } from "../api/schema";
import type { Key } from "./choices";
import type { Draft } from "./draft";
import { fold } from "./paths";
import { doubts } from "./typing";

export const placeOf = (problem: FieldProblem) =>
  problem.path.filter((key) => typeof key === "string").join(".");

export const isAbout = (problem: FieldProblem, key: string) =>
  `${fold(placeOf(problem))}.`.startsWith(`${fold(key)}.`);

export const problemsAt = (problems: readonly FieldProblem[], key: string) =>
  problems.filter((problem) => isAbout(problem, key)).map(({ message }) => message);

/** Numbers that the service might read otherwise than they were meant. Nothing starts with one. */
export const doubtsIn = (draft: Draft, keys: readonly Pick<Key, "path" | "textual">[]) =>
  keys.flatMap(({ path, textual }): FieldProblem[] =>
    (textual ? [] : doubts(draft.get(path))).map((message) => ({
      path: [...path],
      message,
      line: null,
    })),
  );
