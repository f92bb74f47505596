import "./styles/base.css";
import "./styles/layout.css";
import "./styles/controls.css";
import "./styles/results.css";
import "./styles/report.css";

import { QueryClientProvider } from "@tanstack/react-query";
import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { createBrowserRouter, RouterProvider } from "react-router-dom";

import { queryClient } from "./api/client";
import { CellPage } from "./pages/CellPage";
import { ComparePage } from "./pages/ComparePage";
import { HomePage } from "./pages/HomePage";
import { LaunchPage } from "./pages/LaunchPage";
import { NewStudyPage } from "./pages/NewStudyPage";
import { NightlyPage } from "./pages/NightlyPage";
import { RunPage } from "./pages/RunPage";
import { RunsPage } from "./pages/RunsPage";
import { ScenariosPage } from "./pages/ScenariosPage";
import { Broken, NotFound, Shell } from "./pages/Shell";
import { StudiesPage } from "./pages/StudiesPage";
import { StudyPage } from "./pages/StudyPage";
import { UploadsPage } from "./pages/UploadsPage";

const pages = [
  { path: "/", element: <HomePage /> },
  { path: "/runs", element: <RunsPage /> },
  { path: "/runs/:id/:tab?", element: <RunPage /> },
  { path: "/runs/:id/cells/:cell/:tab?", element: <CellPage /> },
  { path: "/launch", element: <ScenariosPage /> },
  { path: "/launch/edit", element: <LaunchPage /> },
  { path: "/compare/:tab?", element: <ComparePage /> },
  { path: "/studies", element: <StudiesPage /> },
  { path: "/studies/new/:kind", element: <NewStudyPage /> },
  { path: "/studies/:id/:tab?", element: <StudyPage /> },
  { path: "/nightly", element: <NightlyPage /> },
  { path: "/uploads", element: <UploadsPage /> },
  { path: "*", element: <NotFound /> },
];

const router = createBrowserRouter([
  { element: <Shell />, children: [{ errorElement: <Broken />, children: pages }] },
]);

createRoot(document.getElementById("root") ?? document.body).render(
  <StrictMode>
    <QueryClientProvider client={queryClient}>
      <RouterProvider router={router} />
    </QueryClientProvider>
  </StrictMode>,
);
