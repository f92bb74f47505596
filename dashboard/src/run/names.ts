import { when } from "../format";

interface Started {
  id: string;
  name: string;
  created: string;
}

/** When a run or a study began, with its id if a namesake among `all` began in that second. */
export function began(run: Started, all: readonly Started[]): string {
  const second = ({ created }: Started) => Math.floor(Date.parse(created) / 1000);
  const twin = all.some(
    (other) => other.name === run.name && other.id !== run.id && second(other) === second(run),
  );
  return twin ? `${when(run.created)}, ${run.id}` : when(run.created);
}

/** For a list to choose from. */
export const runName = (run: Started, all: readonly Started[]) => `${run.name}, ${began(run, all)}`;
