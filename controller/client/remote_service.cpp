#include "controller/client/remote_service.h"

#include "common/command_line.h"
#include "common/crypto.h"
#include "common/os/text_channel.h"
#include "controller/client/connection.h"
#include "controller/rerun.h"
#include "controller/server/rest_api.h"

namespace muster {
namespace {

using Form = std::map<std::string, std::string>;

std::string path_of(DocumentKind kind, const std::string& reference) {
  if (reference.empty() || (!is_job_name(reference) && !is_job_name(reference + "0"))) {
    throw Error(ErrorKind::NotFound,
                formatted("there is no {} {}", noun_of(kind), Value(reference).describe()),
                formatted("`muster status` lists the {}s", noun_of(kind)));
  }
  return collection_path(kind) + "/" + reference;
}

Document document_in(DocumentKind kind, const Value& answer) {
  if (answer.get("status").is(Value::Kind::Null))
    throw Error(ErrorKind::System, "the server's answer has no status");
  if (kind == DocumentKind::Sweep) return from_value<Sweep>(answer);
  return from_value<TrainingJob>(answer);
}

// Without their positions, which are in the request and not in the user's file.
Problems problems_in(const HttpResponse& response) {
  Value answer = parse_json(response.body);
  Problems problems;
  for (Value& error : answer["errors"].items)
    problems.push_back({error["field"].text, error["message"].text, error["fix"].text});
  return problems;
}

Headers passed_variables(const JobSpec& spec, Environment passed) {
  std::erase_if(passed, [&](const auto& it) { return !contains(spec.pass_env, it.first); });
  return passed.empty() ? Headers{} : Headers{{kPassEnvHeader, encode_form(passed)}};
}

BodySource from_thread(std::function<void(const TextChannel::Write&)> writer) {
  const auto channel = std::make_shared<TextChannel>();
  channel->start(std::move(writer));
  return [channel] { return channel->take(); };
}

void read_logs(ServerConnection& server, const std::string& path, const LogQuery& query,
               const TextChannel::Write& write) {
  Form parameters;
  if (query.follow) parameters["follow"] = "true";
  if (query.rank) parameters["rank"] = std::to_string(*query.rank);
  if (query.tail) parameters["tail"] = std::to_string(*query.tail);

  for (std::optional<Instant> lost_at;; sleep_for(500ms)) {
    try {
      return server.read_lines(path + "?" + encode_form(parameters), [&](std::string_view lines) {
        lost_at.reset();
        write(lines);
      });
    } catch (const Error& error) {
      if (!query.follow || error.kind() != ErrorKind::Unavailable) throw;
      if (lost_at && now() >= *lost_at + kLongestOutage) throw;
      if (lost_at) continue;
      lost_at = now();
      parameters["tail"] = "0";
      write("[muster] lost the server; `muster logs` has what is printed until it is back\n");
    }
  }
}

class RemoteService : public Service {
 public:
  explicit RemoteService(const std::string& url)
      : server_(std::make_shared<ServerConnection>(url)) {}

  Document submit(const Loaded& loaded, const SubmitOptions& options) override {
    const Document document = document_of(loaded);
    const JobSpec& spec = document.job_spec();
    refuse_job_if(loaded, missing_variables(spec, options.environment));
    const Value written = std::visit([](const auto& it) { return it.document; }, loaded);
    const Value& written_spec = written.get("spec");
    Value body = document.encoded();
    // Left open, it is for the server's profile to choose.
    if ((document.is_sweep() ? written_spec.get("job") : written_spec).find("backend") == nullptr)
      (document.is_sweep() ? body["spec"]["job"] : body["spec"]).erase("backend");

    HttpRequest request{"POST", collection_path(document.kind()),
                        passed_variables(spec, options.environment), write_json(body)};
    request.headers.insert(
        {{"content-type", "application/json"}, {"idempotency-key", random_token()}});
    server_->send({"GET", "/healthz"});  // A server that was never there is not waited for.
    const HttpResponse response = send_until_answered(request);
    if (response.status == 422) refuse_if(problems_in(response), written);
    return document_in(document.kind(), parse_json(checked(response).body));
  }

  Document get(DocumentKind kind, const std::string& reference) override {
    return document_in(kind, ask({"GET", path_of(kind, reference)}));
  }

  void each(DocumentKind kind, const std::function<void(Document)>& take) override {
    for (Form query{{"limit", "1000"}};;) {
      const Value page = ask({"GET", collection_path(kind) + "?" + encode_form(query)});
      for (const Value& item : page.get("items").items) take(document_in(kind, item));
      query["continue"] = page.get("continue").text;
      if (query["continue"].empty()) return;
    }
  }

  Document cancel(DocumentKind kind, const std::string& reference, bool force) override {
    return document_in(
        kind, ask({"POST", formatted("{}/cancel?force={}", path_of(kind, reference), force)}));
  }

  Document resume(const std::string& reference, const SubmitOptions& options) override {
    const Document sweep = get(DocumentKind::Sweep, reference);
    return document_in(sweep.kind(),
                       ask({"POST", path_of(sweep.kind(), sweep.id()) + "/resume",
                            passed_variables(sweep.job_spec(), options.environment)}));
  }

  Document rerun(DocumentKind kind, const std::string& reference, const Strings& assignments,
                 const SubmitOptions& options) override {
    const Document first = get(kind, reference);
    const JobSpec spec = with_pass_env_of_rerun(first.job_spec(), assignments);
    // The server would fall back on its own values.
    if (Problems missing = missing_variables(spec, options.environment); !missing.empty())
      throw InvalidDocument(std::move(missing));
    HttpRequest request{"POST", path_of(kind, first.id()) + "/rerun",
                        passed_variables(spec, options.environment),
                        to_json(RerunRequest{assignments})};
    request.headers.insert(
        {{"content-type", "application/json"}, {"idempotency-key", random_token()}});
    const HttpResponse response = send_until_answered(request);
    if (response.status == 422) refuse_if(problems_in(response), {});
    return document_in(kind, parse_json(checked(response).body));
  }

  void remove(DocumentKind kind, const std::string& id, bool with_checkpoints) override {
    checked(server_->send(
        {"DELETE", formatted("{}?checkpoints={}", path_of(kind, id), with_checkpoints)}));
  }

  // By its id, since a name may have passed to another when the log is opened again.
  LogStream logs(DocumentKind kind, const std::string& reference, const LogQuery& query) override {
    const std::string path = path_of(kind, get(kind, reference).id()) + "/logs";
    return {from_thread([server = server_, path, query](const auto& write) {
      read_logs(*server, path, query, write);
    })};
  }

  BodySource events(DocumentKind kind, const std::string& reference, bool follow) override {
    return lines_of(formatted("{}/events?follow={}", path_of(kind, reference), follow));
  }

  BodySource metrics(const std::string& reference) override {
    return lines_of(path_of(DocumentKind::Job, reference) + "/metrics");
  }

 private:
  Value ask(const HttpRequest& request) { return parse_json(checked(server_->send(request)).body); }

  BodySource lines_of(const std::string& target) {
    return from_thread(
        [server = server_, target](const auto& write) { server->read_lines(target, write); });
  }

  // A server that was killed may have started the job, and only the key finds it again.
  HttpResponse send_until_answered(const HttpRequest& request) {
    for (std::optional<Instant> lost_at;; sleep_for(250ms)) {
      try {
        HttpResponse response = server_->send(request);
        // One that is back may not know yet what became of the first try.
        if (lost_at && response.status == 503) checked(response);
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

  std::shared_ptr<ServerConnection> server_;
};

}  // namespace

std::unique_ptr<Service> make_remote_service(const std::string& url) {
  return std::make_unique<RemoteService>(url);
}

}  // namespace muster
