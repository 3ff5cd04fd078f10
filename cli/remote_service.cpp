#include "cli/job_service.h"
#include "common/crypto.h"
#include "common/http/tls.h"
#include "controller/server/rest_api.h"
#include "jobspec/validate/validation.h"

namespace muster {
namespace {

constexpr Duration kTimeout = 90s;
constexpr Duration kLongestOutage = 60s;

std::string find_token() {
  if (const auto token = setting("MUSTER_TOKEN")) return std::string(trim(*token));
  try {
    return read_token(owner_token_path(default_home()));
  } catch (const Error& error) {
    throw Error(ErrorKind::Usage, error.what(),
                "set MUSTER_TOKEN to what is in the server's $MUSTER_HOME/token");
  }
}

TlsOptions find_authority() {
  const auto path = setting("MUSTER_SERVER_CA");
  if (!path) return {};
  const auto pem = read_file(*path, 1 << 20);
  if (pem && contains(*pem, "-----BEGIN CERTIFICATE-----")) return {.authority = *pem};
  throw Error(ErrorKind::Usage,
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
    throw Error(ErrorKind::Unavailable,
                formatted("the server answered with HTTP {}", response.status),
                "check that the URL is that of `muster serve`");
  }
  if (response.status == 401)
    problem["fix"] = "set MUSTER_TOKEN to what is in the server's $MUSTER_HOME/token";
  const ErrorKind fault = response.status == 404   ? ErrorKind::NotFound
                          : response.status == 503 ? ErrorKind::Unavailable
                          : response.status >= 500 ? ErrorKind::System
                                                   : ErrorKind::Usage;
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
    Value body = encode(loaded.job);
    // Left open, it is for the server's profile to choose.
    if (loaded.document.get("spec").find("backend") == nullptr) body["spec"].erase("backend");
    loaded.refuse_if(missing_variables(loaded.job.spec, current_environment()));
    return document_in<TrainingJob>(post_once("/v1/jobs", body, loaded.job.spec, loaded.document));
  }

  TrainingJob get(const std::string& reference) override {
    return document_in<TrainingJob>(send({"GET", path_of(reference)}));
  }

  std::vector<TrainingJob> list() override { return list_of<TrainingJob>("/v1/jobs"); }

  TrainingJob cancel(const std::string& reference, bool force) override {
    return document_in<TrainingJob>(
        send({"POST", path_of(reference) + (force ? "/cancel?force=true" : "/cancel")}));
  }

  void logs(const std::string& reference, const LogQuery& query, const LogSink& sink) override {
    stream_logs(path_of(get(reference).status->id), query, sink);
  }

  void metrics(const std::string& id,
               const std::function<void(const MetricReport&)>& each) override {
    stream_lines(path_of(id) + "/metrics",
                 [&](std::string_view lines) { parse_reports(lines, each); });
  }

  Sweep submit_sweep(const LoadedSweep& loaded,
                     const std::optional<Foreground>& /*foreground*/) override {
    const JobSpec& spec = loaded.sweep.spec.job;
    Value body = encode(loaded.sweep);
    if (loaded.document.get("spec").get("job").find("backend") == nullptr)
      body["spec"]["job"].erase("backend");
    loaded.refuse_if(within_job(missing_variables(spec, current_environment())));
    return document_in<Sweep>(post_once("/v1/sweeps", body, spec, loaded.document));
  }

  Sweep get_sweep(const std::string& reference) override {
    return document_in<Sweep>(send({"GET", path_of(reference, "sweep")}));
  }

  std::vector<Sweep> list_sweeps() override {
    try {
      return list_of<Sweep>("/v1/sweeps");
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::Unavailable || error.kind() == ErrorKind::System) throw;
      return {};  // An older server has none, and a role may be for jobs alone.
    }
  }

  Sweep cancel_sweep(const std::string& id, bool force) override {
    return document_in<Sweep>(
        send({"POST", path_of(id, "sweep") + (force ? "/cancel?force=true" : "/cancel")}));
  }

  Sweep resume_sweep(const std::string& id,
                     const std::optional<Foreground>& /*foreground*/) override {
    return document_in<Sweep>(
        send({"POST", path_of(id, "sweep") + "/resume", passed_variables(get_sweep(id).spec.job)}));
  }

  void sweep_logs(const std::string& id, const LogQuery& query, const LogSink& sink) override {
    stream_logs(path_of(id, "sweep"), query, sink);
  }

 private:
  static Headers passed_variables(const JobSpec& spec) {
    Environment passed = current_environment();
    std::erase_if(passed, [&](const auto& it) { return !contains(spec.pass_env, it.first); });
    return passed.empty() ? Headers{} : Headers{{kPassEnvHeader, encode_form(passed)}};
  }

  // The server's problems are shown at their places in `document`.
  HttpResponse post_once(const char* target, const Value& body, const JobSpec& spec,
                         const Value& document) {
    HttpRequest request{"POST", target, passed_variables(spec), write_json(body)};
    request.headers.insert(
        {{"content-type", "application/json"}, {"idempotency-key", random_token()}});
    send({"GET", "/healthz"});  // A server that was never there is not waited for.
    HttpResponse response = send_until_answered(request);
    if (response.status == 422) refuse_if(problems_in(response), document);
    return response;
  }

  template <class Document>
  std::vector<Document> list_of(const std::string& path) {
    std::vector<Document> all;
    for (std::string target = path + "?limit=1000"; !target.empty();) {
      Value page = parse_json(checked(send({"GET", target})).body);
      for (const auto& item : page["items"].items) all.push_back(from_value<Document>(item));
      const std::string next = page["continue"].text;
      target =
          next.empty() ? "" : formatted("{}?limit=1000&continue={}", path, percent_encode(next));
    }
    return all;
  }

  void stream_lines(const std::string& target,
                    const std::function<void(std::string_view)>& take_lines) {
    std::string unfinished;
    const BodySink take = [&](std::string_view piece) {
      const std::size_t whole = (unfinished += piece).rfind('\n') + 1;
      take_lines(std::string_view(unfinished).substr(0, whole));
      unfinished.erase(0, whole);
      return true;
    };
    checked(send({"GET", target}, take, new_client().get()));
  }

  void stream_logs(const std::string& path, const LogQuery& query, const LogSink& sink) {
    std::map<std::string, std::string> parameters;
    if (query.follow) parameters["follow"] = "true";
    if (query.rank) parameters["rank"] = std::to_string(*query.rank);
    if (query.tail) parameters["tail"] = std::to_string(*query.tail);

    for (std::optional<Instant> lost_at;; sleep_for(500ms)) {
      try {
        stream_lines(path + "/logs?" + encode_form(parameters), [&](std::string_view lines) {
          lost_at.reset();
          sink.lines(lines);
        });
        return;
      } catch (const Error& error) {
        if (!query.follow || error.kind() != ErrorKind::Unavailable) throw;
        if (lost_at && now() >= *lost_at + kLongestOutage) throw;
        if (lost_at) continue;
        lost_at = now();
        parameters["tail"] = "0";
        sink.lines(
            "[muster] lost the server; `muster logs` has what is printed until it is back\n");
      }
    }
  }

  static std::string path_of(const std::string& reference, const char* noun = "job") {
    if (reference.empty() || (!is_job_name(reference) && !is_job_name(reference + "0"))) {
      throw Error(ErrorKind::NotFound,
                  formatted("there is no {} {}", noun, Value(reference).describe()),
                  formatted("`muster status` lists the {}s", noun));
    }
    return formatted("/v1/{}s/{}", noun, reference);
  }

  static const HttpResponse& checked(const HttpResponse& response) {
    if (!response.ok()) throw_refusal(response);
    return response;
  }

  template <class Document>
  static Document document_in(const HttpResponse& response) {
    auto document = from_json<Document>(checked(response).body);
    if (!document.status) throw Error(ErrorKind::System, "the server's answer has no status");
    return document;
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
        if (error.kind() != ErrorKind::Unavailable) throw;
        if (!lost_at) {
          lost_at = now();
          print_error("muster: lost the server while submitting; waiting for it to come back\n");
        }
        if (now() < *lost_at + kLongestOutage) continue;
        throw Error(
            ErrorKind::Unavailable, error.what(),
            "the job may have started; look with `muster status` before you submit it again");
      }
    }
  }

  [[nodiscard]] std::unique_ptr<HttpClient> new_client() const {
    return make_private_client(url_, kTimeout, tls_, 0s);
  }

  // A stream brings its own client, so that it does not hold up other calls.
  HttpResponse send(HttpRequest request, const BodySink& sink = {}, HttpClient* own = nullptr) {
    request.headers["authorization"] = "Bearer " + token_;
    try {
      if (own != nullptr) return own->send(request, sink);
      const std::lock_guard lock(mutex_);
      return client_->send(request);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::Forbidden) {
        throw Error(ErrorKind::Usage, error.what(),
                    "set MUSTER_SERVER_CA to the certificate of its authority, and use a name "
                    "that its own certificate has");
      }
      if (!error.fix().empty()) throw;
      throw Error(error.kind(), error.what(),
                  "start `muster serve` there, or leave out --server and MUSTER_SERVER");
    }
  }

  Url url_;
  std::string token_;
  TlsOptions tls_;
  std::mutex mutex_;
  // cpprestsdk neither says what is wrong with a certificate, nor shows whom it has connected to.
  std::unique_ptr<HttpClient> client_ = new_client();
};

}  // namespace

std::unique_ptr<JobService> make_remote_service(const std::string& url) {
  return std::make_unique<RemoteService>(url);
}

}  // namespace muster
