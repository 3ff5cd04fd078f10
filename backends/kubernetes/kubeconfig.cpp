#include "backends/kubernetes/kubeconfig.h"

#include "common/crypto.h"
#include "common/doc/json.h"
#include "common/doc/yaml.h"
#include "common/os/process.h"

namespace muster {
namespace {

constexpr const char* kServiceAccount = "/var/run/secrets/kubernetes.io/serviceaccount";
constexpr Duration kRereadTokenAfter = 1min;
constexpr Duration kPluginTimeout = 2min;

// Paths in a kubeconfig start at the file that names them.
fs::path path_in(const Value& value) {
  return fs::absolute(*value.at.source).parent_path() / value.text;
}

std::string must_read(const fs::path& path) {
  auto text = read_file(path);
  if (!text)
    throw Error(ErrorKind::Usage, path.string() + " does not exist", "correct the kubeconfig");
  return std::move(*text);
}

std::string pem_of(const Value& entry, const std::string& name) {
  if (const Value& data = entry.get(name + "-data"); !data.text.empty())
    return decode_base64(data.text);
  return entry.get(name).text.empty() ? "" : must_read(path_in(entry.get(name)));
}

// Of several files, the first that names an entry decides it.
const Value& entry_named(const std::vector<Value>& files, const std::string& kind,
                         const std::string& name) {
  for (const Value& file : files) {
    for (const Value& entry : file.get(kind + "s").items) {
      if (entry.get("name").text == name) return entry.get(kind);
    }
  }
  throw Error(ErrorKind::Usage, formatted("the kubeconfig has no {} `{}`", kind, name),
              "`kubectl config get-contexts` lists what it has; choose one with --context");
}

ExecPlugin plugin_of(const Value& exec) {
  const Value& program = exec.get("command");
  ExecPlugin plugin{{contains(program.text, "/") ? path_in(program).string() : program.text},
                    {},
                    exec.get("apiVersion").text};
  for (const Value& argument : exec.get("args").items) plugin.command.push_back(argument.text);
  for (const Value& variable : exec.get("env").items) {
    plugin.environment[variable.get("name").text] = variable.get("value").text;
  }
  return plugin;
}

ClusterAccess from_files(const Strings& paths, std::string context_name) {
  std::vector<Value> files;
  for (const auto& path : paths) {
    Problems tolerated;
    files.push_back(parse_yaml(must_read(path), path, tolerated));
    if (context_name.empty()) context_name = files.back().get("current-context").text;
  }
  const Value& context = entry_named(files, "context", context_name);
  const Value& cluster = entry_named(files, "cluster", context.get("cluster").text);
  const Value& user = entry_named(files, "user", context.get("user").text);
  for (const char* field : {"auth-provider", "username", "as"}) {
    if (user.get(field).is(Value::Kind::Null)) continue;
    throw Error(ErrorKind::Usage, formatted("muster cannot use the kubeconfig's `{}`", field),
                "use a context with a token, a client certificate or an exec plugin");
  }

  ClusterAccess access{
      .server = Url::parse(cluster.get("server").text),
      .tls = {pem_of(cluster, "certificate-authority"), pem_of(user, "client-certificate"),
              pem_of(user, "client-key"), cluster.get("insecure-skip-tls-verify").text == "true",
              cluster.get("tls-server-name").text},
      .token = user.get("token").text};
  if (const std::string& url = cluster.get("proxy-url").text; !url.empty()) {
    if (access.server.scheme != "https")
      throw Error(ErrorKind::Usage, "muster uses the kubeconfig's `proxy-url` only with TLS",
                  "give the cluster an https:// `server`");
    access.tls.proxy = Proxy::parse(url, "the kubeconfig's `proxy-url`");
  }
  if (const Value& name = context.get("namespace"); !name.text.empty())
    access.name_space = name.text;
  if (const Value& file = user.get("tokenFile"); !file.text.empty())
    access.token_file = path_in(file);
  if (!user.get("exec").is(Value::Kind::Null)) access.plugin = plugin_of(user.get("exec"));
  return access;
}

ClusterAccess from_service_account(const std::string& host) {
  const fs::path folder = kServiceAccount;
  const Endpoint server{
      host, static_cast<int>(
                parse_integer(setting("KUBERNETES_SERVICE_PORT").value_or("")).value_or(443))};
  return {.server = {"https", server, ""},
          .tls = {.authority = must_read(folder / "ca.crt")},
          .name_space = std::string(trim(must_read(folder / "namespace"))),
          .token_file = folder / "token"};
}

Credentials run_plugin(const ExecPlugin& plugin, TlsOptions tls) {
  Environment environment = plugin.environment;
  environment.merge(current_environment());
  environment["KUBERNETES_EXEC_INFO"] =
      write_json(Value::map({{"apiVersion", plugin.api_version},
                             {"kind", "ExecCredential"},
                             {"spec", Value::map({{"interactive", false}})}}));
  const Captured result =
      capture({.command = plugin.command, .environment = environment}, kPluginTimeout);
  if (!result.status.ok()) {
    throw Error(ErrorKind::Unavailable,
                formatted("the kubeconfig's plugin {} {}: {}", plugin.command[0],
                          result.status.describe(), shorten(printable(trim(result.errors)), 500)),
                "log in again, so that `kubectl get pods` works");
  }
  const Value status = parse_json(result.output).get("status");
  if (const Value& certificate = status.get("clientCertificateData"); !certificate.text.empty()) {
    tls.certificate = certificate.text;
    tls.key = status.get("clientKeyData").text;
  }
  return {status.get("token").text, std::move(tls),
          parse_timestamp(status.get("expirationTimestamp").text).value_or(Timestamp::max())};
}

}  // namespace

ClusterAccess find_cluster(const std::optional<std::string>& kubeconfig,
                           const std::optional<std::string>& context) {
  Strings paths =
      split(setting("KUBECONFIG").value_or(setting("HOME").value_or("") + "/.kube/config"), ':');
  std::erase_if(paths, [](const std::string& path) { return !path_exists(path); });
  if (kubeconfig) paths = {*kubeconfig};
  if (!paths.empty()) return from_files(paths, context.value_or(""));
  if (const auto host = setting("KUBERNETES_SERVICE_HOST")) return from_service_account(*host);
  throw Error(ErrorKind::Usage, "there is no kubeconfig", "set KUBECONFIG, or pass --kubeconfig");
}

Credentials fetch_credentials(const ClusterAccess& access) {
  if (access.plugin) return run_plugin(*access.plugin, access.tls);
  if (access.token_file.empty()) return {access.token, access.tls};
  return {std::string(trim(must_read(access.token_file))), access.tls,
          wall_clock() + kRereadTokenAfter};
}

}  // namespace muster
