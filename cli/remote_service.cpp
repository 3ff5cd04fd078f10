#include "cli/job_service.h"
#include "common/crypto.h"
#include "common/http/tls.h"
#include "controller/rest_api.h"

namespace muster {
namespace {

constexpr Duration kTimeout = 90s;
constexpr Duration kLongestOutage = 60s;

std::string find_token() {
  if (const auto token = setting("MUSTER_TOKEN")) return std::string(trim(*token));
  try {
    return read_token(owner_token_path(default_home()));
  } catch (const Error& error) {
    throw Error(Fault::Usage, error.what(),
                "set MUSTER_TOKEN to what is in the server's $MUSTER_HOME/token");
  }
}

TlsOptions find_authority() {
  const auto path = setting("MUSTER_SERVER_CA");
  if (!path) return {};
  const auto pem = read_file(*path, 1 << 20);
  if (pem && contains(*pem, "-----BEGIN CERTIFICATE-----")) return {.authority = *pem};
  throw Error(Fault::Usage,
              formatted("MUSTER_SERVER_CA: {} {}", *path,
                        pem ? "holds no certificate in PEM" : "does not exist"),
              "name the certificate of the authority that signed the server's");
}

[[noreturn]] void throw_refusal(const HttpResponse& response) {
  Value problem;
  try {
    problem = parse_json(response.body);
  } catch (const Error&) {
    // Not muster's own answer; its status is all that there is.
  }
  if (problem.find("detail") == nullptr) {
    throw Error(Fault::Unavailable, formatted("the server answered with HTTP {}", response.status),
                "check that the URL is that of `muster serve`");
  }
  if (response.status == 401)
    problem["fix"] = "set MUSTER_TOKEN to what is in the server's $MUSTER_HOME/token";
  const Fault fault = response.status == 404   ? Fault::NotFound
                      : response.status == 503 ? Fault::Unavailable
                      : response.status >= 500 ? Fault::System
                                               : Fault::Usage;
  const std::string fix = problem["fix"].text;
  throw Error(fault, problem["detail"].text, fix);
}

class RemoteService : public JobService {
 public:
  explicit RemoteService(const std::string& url)
      : url_(Url::parse(url)),
        token_(find_token()),
        tls_(url_.scheme == "https" ? find_authority() : TlsOptions()) {}

  TrainingJob submit(const LoadedJob& loaded, const std::optional<Foreground>& /*foreground*/,
                     const std::string& /*report_to*/) override {
    const Environment here = current_environment();
    loaded.refuse_if(missing_variables(loaded.job.spec, here));
    Environment passed;
    for (const auto& name : loaded.job.spec.pass_env) passed[name] = here.at(name);
    Value body = encode(loaded.job);
    // Left open, it is for the server's profile to choose.
    if (loaded.document.find("spec")->find("backend") == nullptr) body["spec"].erase("backend");
    HttpRequest request{"POST",
                        "/v1/jobs",
                        {{"content-type", "application/json"}, {"idempotency-key", random_token()}},
                        write_json(body)};
    if (!passed.empty()) request.headers[kPassEnvHeader] = encode_form(passed);
    send({"GET", "/healthz"});  // A server that was never there is not waited for.
    const HttpResponse response = send_until_answered(request);
    if (response.status == 422) loaded.refuse_if(problems_in(response));
    return job_in(response);
  }

  TrainingJob get(const std::string& reference) override {
    return job_in(send({"GET", path_of(reference)}));
  }

  std::vector<TrainingJob> list() override {
    std::vector<TrainingJob> jobs;
    for (std::string target = "/v1/jobs?limit=1000"; !target.empty();) {
      Value page = parse_json(checked(send({"GET", target})).body);
      for (const auto& item : page["items"].items) jobs.push_back(from_value<TrainingJob>(item));
      const std::string next = page["continue"].text;
      target = next.empty() ? "" : "/v1/jobs?limit=1000&continue=" + percent_encode(next);
    }
    return jobs;
  }

  TrainingJob cancel(const std::string& reference, bool force) override {
    return job_in(send({"POST", path_of(reference) + (force ? "/cancel?force=true" : "/cancel")}));
  }

  void logs(const std::string& reference, const LogQuery& query, const LogSink& sink) override {
    std::map<std::string, std::string> parameters;
    if (query.follow) parameters["follow"] = "true";
    if (query.rank) parameters["rank"] = std::to_string(*query.rank);
    if (query.tail) parameters["tail"] = std::to_string(*query.tail);

    const std::string path = path_of(get(reference).status->id) + "/logs?";
    for (std::optional<Instant> lost_at;; sleep_for(500ms)) {
      std::string unfinished;
      const BodySink take = [&](std::string_view piece) {
        lost_at.reset();
        const std::size_t whole = (unfinished += piece).rfind('\n') + 1;
        sink.lines(std::string_view(unfinished).substr(0, whole));
        unfinished.erase(0, whole);
        return true;
      };
      try {
        // cpprestsdk would keep in memory all that our own reader has not yet taken.
        checked(send({"GET", path + encode_form(parameters)}, take, streaming_client().get()));
        return;
      } catch (const Error& error) {
        if (!query.follow || error.fault() != Fault::Unavailable) throw;
        if (lost_at && now() >= *lost_at + kLongestOutage) throw;
        if (lost_at) continue;
        lost_at = now();
        parameters["tail"] = "0";
        sink.lines(
            "[muster] lost the server; `muster logs` has what is printed until it is back\n");
      }
    }
  }

 private:
  static std::string path_of(const std::string& reference) {
    if (reference.empty() || (!is_job_name(reference) && !is_job_name(reference + "0"))) {
      throw Error(Fault::NotFound, "there is no job " + Value(reference).describe(),
                  "`muster status` lists the jobs");
    }
    return "/v1/jobs/" + reference;
  }

  static const HttpResponse& checked(const HttpResponse& response) {
    if (!response.ok()) throw_refusal(response);
    return response;
  }

  static TrainingJob job_in(const HttpResponse& response) {
    auto job = from_json<TrainingJob>(checked(response).body);
    if (!job.status) throw Error(Fault::System, "the server's answer has no status");
    return job;
  }

  // Without their positions, which are in the request and not in the user's file.
  static Problems problems_in(const HttpResponse& response) {
    Value answer = parse_json(response.body);
    Problems problems;
    for (Value& error : answer["errors"].items) {
      problems.push_back({error["field"].text, error["message"].text, error["fix"].text});
    }
    return problems;
  }

  // A server that was killed may have started the job, and only the key finds it again.
  HttpResponse send_until_answered(const HttpRequest& request) {
    for (std::optional<Instant> lost_at;; sleep_for(250ms)) {
      try {
        HttpResponse response = send(request);
        // One that is back may not know yet what became of the first try.
        if (lost_at && response.status == 503) throw_refusal(response);
        return response;
      } catch (const Error& error) {
        if (error.fault() != Fault::Unavailable) throw;
        if (!lost_at) {
          lost_at = now();
          print_error("muster: lost the server while submitting; waiting for it to come back\n");
        }
        if (now() < *lost_at + kLongestOutage) continue;
        throw Error(
            Fault::Unavailable, error.what(),
            "the job may have started; look with `muster status` before you submit it again");
      }
    }
  }

  [[nodiscard]] std::unique_ptr<HttpClient> streaming_client() const {
    return make_streaming_client(url_, kTimeout, tls_, 0s);
  }

  // A stream brings its own client, so that it does not hold up other calls.
  HttpResponse send(HttpRequest request, const BodySink& sink = {}, HttpClient* own = nullptr) {
    request.headers["authorization"] = "Bearer " + token_;
    try {
      if (own != nullptr) return own->send(request, sink);
      const std::lock_guard lock(mutex_);
      return client_->send(request);
    } catch (const Error& error) {
      if (error.fault() == Fault::Forbidden) {
        throw Error(Fault::Usage, error.what(),
                    "set MUSTER_SERVER_CA to the certificate of its authority, and use a name "
                    "that its own certificate has");
      }
      if (!error.fix().empty()) throw;
      throw Error(error.fault(), error.what(),
                  "start `muster serve` there, or leave out --server and MUSTER_SERVER");
    }
  }

  Url url_;
  std::string token_;
  TlsOptions tls_;
  std::mutex mutex_;
  // cpprestsdk does not say what is wrong with a certificate.
  std::unique_ptr<HttpClient> client_ =
      url_.scheme == "https" ? streaming_client() : make_http_client(url_, kTimeout);
};

}  // namespace

std::unique_ptr<JobService> make_remote_service(const std::string& url) {
  return std::make_unique<RemoteService>(url);
}

}  // namespace muster
