#include <cstring>
#include <nlohmann/json.hpp>

#include <archreg/archreg.h>

#include "client/answer.hpp"
#include "client/cancellation.hpp"
#include "client/daemon_client.hpp"
#include "client/program.hpp"
#include "support/error.hpp"
#include "support/json.hpp"

using namespace archreg;

struct archreg_cancel_token : Cancellation {};

namespace {

struct Call {
  Strings require;
  std::string plugin;
  int cancel = -1;
};

Strings strings_from(const char* const* list) {
  Strings strings;
  for (; list != nullptr && *list != nullptr; ++list) strings.emplace_back(*list);
  return strings;
}

// A caller built against an older header has a shorter struct.
template <typename Struct>
Struct whole(const Struct* given) {
  Struct copy{};
  if (given != nullptr) std::memcpy(&copy, given, std::min(given->size, sizeof copy));
  return copy;
}

Call call_from(const archreg_request* given) {
  const archreg_request request = whole(given);
  Call call{strings_from(request.require), request.plugin != nullptr ? request.plugin : ""};
  if (request.cancel != nullptr) call.cancel = request.cancel->descriptor();
  return call;
}

}  // namespace

struct archreg_client {
  archreg_client(std::string options, const Environment& environment)
      : options_(std::move(options)), program_(environment) {}
  ~archreg_client() { delete route_.load(); }

  std::string query(const std::string& architecture, Call call) {
    const Route& route = find_route(call);
    if (route.daemon) {
      return route.daemon->answer(query_request(architecture, call.require, call.plugin),
                                  call.cancel);
    }
    Strings arguments = arguments_for("query", call);
    arguments.insert(arguments.end(), {"--", architecture});
    return program_.run(arguments, call.cancel);
  }

  // The program reads the files, and asks the daemon if there is one.
  std::string rehearse(const std::string& model, const archreg_launch& launch,
                       const Call& call) const {
    Strings arguments = arguments_for("check", call);
    if (launch.device != nullptr && *launch.device != '\0')
      arguments.push_back(std::string("--device=") + launch.device);
    if (launch.devices != 0) arguments.push_back("--devices=" + std::to_string(launch.devices));
    if (launch.memory_budget != 0)
      arguments.push_back("--memory-budget=" + std::to_string(launch.memory_budget) + "B");
    add_model(model, launch.arguments, arguments);
    return one_verdict(program_.run(arguments, call.cancel), model);
  }

  std::string fit(const std::string& model, const archreg_workload& workload,
                  const Call& call) const {
    Strings arguments = arguments_for("fit", call);
    arguments.insert(arguments.end(), {"--server", ""});  // A daemon makes no plans.
    for (const std::string& device : strings_from(workload.devices))
      arguments.insert(arguments.end(), {"--device", device});
    if (workload.context_length != 0)
      arguments.push_back("--context=" + std::to_string(workload.context_length));
    if (workload.concurrency != 0)
      arguments.push_back("--concurrency=" + std::to_string(workload.concurrency));
    add_model(model, workload.arguments, arguments);
    return program_.run(arguments, call.cancel);
  }

  std::string check_config(std::string_view config, Call call) {
    const Route& route = find_route(call);
    if (route.daemon) {
      return route.daemon->answer(check_request(std::string(config), "", call.require, call.plugin),
                                  call.cancel);
    }
    Strings arguments = arguments_for("check", call);
    arguments.insert(arguments.end(), {"--depth", "architecture", "--", "-"});
    return program_.run(arguments, call.cancel, config);
  }

  std::string list(Call call) {
    const Route& route = find_route(call);
    if (route.daemon) return route.daemon->answer(list_request(call.plugin), call.cancel);
    return program_.run(arguments_for("list", {.plugin = call.plugin}), call.cancel);
  }

 private:
  struct Route {
    std::unique_ptr<DaemonClient> daemon;  // Null to start the program for each call.
    std::string plugin;
  };

  static void add_model(const std::string& model, const char* const* engines_own,
                        Strings& arguments) {
    arguments.insert(arguments.end(), {model.starts_with('-') ? "./" + model : model, "--"});
    std::ranges::move(strings_from(engines_own), std::back_inserter(arguments));
  }

  static std::string one_verdict(std::string printed, const std::string& model) {
    if (!printed.starts_with(R"({"schema":1,"models":)")) return printed;
    throw UsageError(model + " holds several GGUFs; add :QUANT to choose one");
  }

  Strings arguments_for(const std::string& command, const Call& call) const {
    Strings arguments{command, "--json"};
    if (!options_.empty()) arguments.insert(arguments.end(), {"--options", options_});
    if (!call.plugin.empty()) arguments.push_back("--plugin=" + call.plugin);
    for (const std::string& name : call.require)
      arguments.insert(arguments.end(), {"--require", name});
    return arguments;
  }

  // The program reads and checks the settings, so that there is one reader of them. Options that
  // only name a daemon need no program, which a host may then do without.
  Json read_settings(int cancel) const {
    Json options = parse_json(options_.empty() ? "{}" : options_).value_or(Json());
    if (!options.is_object()) throw UsageError("the options are not a JSON object");
    const auto is_for_client = [](const auto& option) {
      return has({"server", "token_file", "plugin"}, option.key()) && option.value().is_string();
    };
    const auto items = options.items();
    if (options.contains("server") && std::all_of(items.begin(), items.end(), is_for_client)) {
      return options;
    }
    const Json printed = parse_json(program_.run(arguments_for("config", {}), cancel)).value();
    if (printed.contains("error")) throw UsageError(printed["error"].get<std::string>());
    return printed.at("settings");
  }

  // Fills in the call's defaults.
  const Route& find_route(Call& call) {
    if (route_ == nullptr) {
      const Json settings = read_settings(call.cancel);
      Route found{.plugin = settings.value("plugin", "")};
      if (const std::string server = settings.value("server", ""); !server.empty()) {
        found.daemon = std::make_unique<DaemonClient>(server, settings.value("token_file", ""));
      }
      const Route* route = new Route(std::move(found));
      if (const Route* none = nullptr; !route_.compare_exchange_strong(none, route)) delete route;
    }
    const Route& route = *route_;
    if (call.plugin.empty()) call.plugin = route.plugin;
    return route;
  }

  std::string options_;
  Program program_;
  std::atomic<const Route*> route_ = nullptr;  // Owned. A fork could leave a mutex taken.
};

namespace {

template <typename Ask>
archreg_answer* guarded(archreg_client* client, Ask ask) {
  try {
    if (client == nullptr) throw UsageError("the client is null");
    return make_answer(ask());
  } catch (const std::exception& error) {
    return make_error_answer(error.what());
  }
}

}  // namespace

const char* archreg_version() { return ARCHREG_VERSION; }

archreg_client* archreg_open(const char* options_json) {
  return archreg_open_with_environment(options_json, nullptr);
}

archreg_client* archreg_open_with_environment(const char* options_json,
                                              const char* const* environment) {
  try {
    return new archreg_client(
        options_json != nullptr ? options_json : "",
        environment != nullptr ? Environment(strings_from(environment)) : Environment::of_user());
  } catch (const std::exception&) {
    return nullptr;
  }
}

void archreg_close(archreg_client* client) { delete client; }

archreg_answer* archreg_query(archreg_client* client, const char* architecture) {
  return archreg_query_with(client, architecture, nullptr);
}

archreg_answer* archreg_query_with(archreg_client* client, const char* architecture,
                                   const archreg_request* request) {
  return guarded(client, [&] {
    return client->query(architecture != nullptr ? architecture : "", call_from(request));
  });
}

archreg_answer* archreg_check(archreg_client* client, const char* model,
                              const archreg_request* request) {
  return archreg_rehearse(client, model, nullptr, request);
}

archreg_answer* archreg_check_config(archreg_client* client, const char* config, size_t size,
                                     const archreg_request* request) {
  return guarded(client, [&] {
    return client->check_config({config, config != nullptr ? size : 0}, call_from(request));
  });
}

archreg_answer* archreg_rehearse(archreg_client* client, const char* model,
                                 const archreg_launch* launch, const archreg_request* request) {
  return guarded(client, [&] {
    return client->rehearse(model != nullptr ? model : "", whole(launch), call_from(request));
  });
}

archreg_answer* archreg_fit(archreg_client* client, const char* model,
                            const archreg_workload* workload, const archreg_request* request) {
  return guarded(client, [&] {
    return client->fit(model != nullptr ? model : "", whole(workload), call_from(request));
  });
}

archreg_answer* archreg_list(archreg_client* client, const archreg_request* request) {
  return guarded(client, [&] { return client->list(call_from(request)); });
}

archreg_cancel_token* archreg_cancel_token_new() {
  try {
    return new archreg_cancel_token;
  } catch (const std::exception&) {
    return nullptr;
  }
}

void archreg_cancel(archreg_cancel_token* token) {
  if (token != nullptr) token->cancel();
}

void archreg_cancel_token_free(archreg_cancel_token* token) { delete token; }
