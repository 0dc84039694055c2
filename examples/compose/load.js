import http from "k6/http";

export const options = {
  scenarios: {
    steady: { executor: "constant-arrival-rate", rate: Number(__ENV.RATE), duration: "4s", preAllocatedVUs: 20, maxVUs: 200 },
  },
  summaryTrendStats: ["med", "p(99)"],
  thresholds: { http_req_duration: ["p(99)<50"] },
};

export default function () {
  http.get("http://api:8080/scores");
}
