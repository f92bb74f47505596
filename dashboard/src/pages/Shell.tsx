import { useState, type MouseEvent } from "react";
import { Link, Outlet, ScrollRestoration, useLocation, useRouteError } from "react-router-dom";

import { api, refusedWith } from "../api/client";
import { Page } from "../components/Page";
import { Failure, Loading } from "../components/States";
import icon from "../icon.svg";
import { chooseTheme, useTheme } from "../theme";

const SECTIONS = ["Decide", "Runs", "Launch", "Compare", "Studies", "Nightly", "Uploads"];

/** Without following the link, since a scenario being written is in the URL's fragment. */
function skip(event: MouseEvent) {
  event.preventDefault();
  document.getElementById("main")?.focus();
}

export function Shell() {
  const info = api.useQuery("get", "/api/info");
  const other = useTheme() === "dark" ? "light" : "dark";
  const here = useLocation().pathname.split("/")[1] || "decide";
  return (
    <>
      <header className="bar">
        <a className="skip" href="#main" onClick={skip}>
          Skip to the content
        </a>
        <div>
          <Link className="brand" to="/">
            <img src={icon} alt="" width={26} height={26} />
            pqdns
          </Link>
          <nav className="tabs" aria-label="Sections">
            {SECTIONS.map((name) => (
              <Link
                key={name}
                to={name === "Decide" ? "/" : `/${name.toLowerCase()}`}
                aria-current={name.toLowerCase() === here ? "page" : undefined}
              >
                {name}
              </Link>
            ))}
          </nav>
          <button className="small" onClick={() => chooseTheme(other)}>
            {other === "dark" ? "Dark" : "Light"} theme
          </button>
        </div>
      </header>
      <main id="main" tabIndex={-1}>
        {info.data?.install && (
          <p className="notice warn">This machine cannot run cells yet. Run: {info.data.install}</p>
        )}
        {!info.isFetched ? <Loading /> : refusedWith(info.error, 401) ? <SignIn /> : <Outlet />}
      </main>
      <ScrollRestoration />
    </>
  );
}

function SignIn() {
  const [token, setToken] = useState("");
  const signIn = api.useMutation("post", "/api/session");
  return (
    <Page title="Sign in" lead="This service starts network workloads, so it asks for its token.">
      <form
        className="card"
        onSubmit={(event) => {
          event.preventDefault();
          signIn.mutate({ body: { token } });
        }}
      >
        <div className="controls">
          <div className="field">
            <label htmlFor="token">Token</label>
            <input
              id="token"
              type="password"
              autoComplete="current-password"
              value={token}
              onChange={(event) => setToken(event.target.value)}
            />
          </div>
          <button className="primary">Sign in</button>
        </div>
        <p className="muted">It is the service's $PQDNS_TOKEN, or on Kubernetes its Secret.</p>
        <Failure error={signIn.error} />
      </form>
    </Page>
  );
}

export function NotFound() {
  return <Page title="No such page" lead={<Link to="/runs">See the runs</Link>} />;
}

export function Broken() {
  return (
    <Page title="This page could not be drawn">
      <Failure error={useRouteError()} retry={() => location.reload()} />
    </Page>
  );
}
