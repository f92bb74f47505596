import { Card } from "../components/Card";
import type { Key } from "../launch/choices";
import { Section } from "../launch/Section";
import { asTyped } from "../launch/typing";
import { useStudyForm, type FormProps } from "../studies/form";

/** The kind of study that recommends. */
export const REPORT = "report";

/** The options that everyone is asked for, in an operator's words. */
const ASKED: Record<string, Partial<Key>> = {
  zone: {
    label: "Zone",
    default: "A small sample",
    description: "Your zone file, signed or not, or a sample.",
  },
  traffic: {
    label: "Traffic",
    // The generated traffic asks for no name in anyone's zone.
    choices: [],
    default: "An assumed mix of queries",
    description: "A capture or a query log from this zone's servers.",
  },
  rate: { label: "Queries a second" },
  budget: { label: "Time to spend" },
};

export const limitKeys = (keys: Key[]) =>
  keys.filter(({ path }) => path[0] === "limits").map((key) => ({ ...key, label: key.title }));

export function ReportForm(props: FormProps) {
  const { draft, keys, field, inUse, bar } = useStudyForm(props, "Find the answer");
  const asked = Object.entries(ASKED).flatMap(([name, words]) =>
    keys.filter((key) => key.name === name).map((key) => ({ ...key, ...words })),
  );
  const others = keys.filter(({ name, path }) => !(name in ASKED) && path[0] !== "limits");
  const budget = asTyped(draft.get(["budget"]) ?? props.kind.defaults.budget);
  return (
    <div className="stack">
      <div className="tiles halves">
        <Card title="1. Your zone and its traffic">
          <div className="fields">{asked.map(field)}</div>
        </Card>
        <Card title="2. What you will accept">
          <p className="muted">You can change these afterwards, with no new run.</p>
          <div className="fields narrow">{limitKeys(keys).map(field)}</div>
        </Card>
      </div>
      <div className="card">
        <Section title="More options" keys={others} wanted={others.filter(inUse)} field={field} />
      </div>
      {bar(`Its time budget is ${budget.replace(/^(\d+)m$/, "$1 min")}.`)}
    </div>
  );
}
