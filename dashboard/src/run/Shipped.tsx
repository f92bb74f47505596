import { Link } from "react-router-dom";

import { runPage } from "../address";
import { api } from "../api/client";
import type { Result } from "../api/schema";
import { Card } from "../components/Card";
import { Loaded } from "../components/States";
import { count } from "../format";

export function Shipped() {
  const query = api.useQuery("get", "/api/shipped");
  return (
    <Card
      title="Results that come with pqdns"
      notes={["These are real runs from another machine. Open one to run it again on yours."]}
    >
      <Loaded query={query}>
        {(all) => (
          <ul className="listing">
            {all.map(({ id, name, description, cells, rounds, shipped }) => (
              <li key={id}>
                <div>
                  <Link to={runPage(id)}>
                    <strong>{name}</strong>
                  </Link>
                  <p>{description}</p>
                  <p className="notes">
                    {count(cells, "cell")} and {count(rounds, "round")}, {shipped.origin}.
                  </p>
                </div>
              </li>
            ))}
          </ul>
        )}
      </Loaded>
    </Card>
  );
}

export function ShippedNotice({ run: { shipped } }: { run: Result }) {
  return (
    shipped && (
      <p className="notice plain">
        This result comes with pqdns. It was {shipped.origin}, so your own times will differ. Only a
        few queries of each cell keep their packets.
      </p>
    )
  );
}
