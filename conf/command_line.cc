#include "conf/command_line.h"

#include <absl/strings/numbers.h>
#include <unistd.h>

#include <CLI/CLI.hpp>

#include "conf/config_file.h"
#include "conf/rules.h"
#include "conf/settings.h"
#include "conf/values.h"
#include "proxy/log.h"
#include "proxy/units.h"
#include "proxy/version.h"

namespace sidecar {
namespace {

using Name = OperatorCommand::Name;

constexpr const char* kAbout =
    "Runs beside a TiKV client, which uses it as its PD, and steers the client's requests away "
    "from ill stores.\n";
constexpr const char* kExamples = R"(Examples:
  tikv-sidecar --pd pd-1:2379,pd-2:2379,pd-3:2379
  tikv-sidecar --pd pd-1:2379 --ca ca.crt --cert client.crt --key client.pem --mode observe
  tikv-sidecar doctor --config /etc/tikv-sidecar.toml
  tikv-sidecar status --admin tidb-1,tidb-2,tidb-3
  tikv-sidecar incidents --since 2h
  tikv-sidecar explain --store 4
  tikv-sidecar pin 4 avoided --for 10m

Give the client 127.0.0.1:12379 as its only PD endpoint. SIGHUP reloads the config file, SIGUSR2
upgrades in place, and SIGTERM drains and stops.)";

// Those of the Debian package's service.
constexpr const char* kPackagedConfig = "/etc/tikv-sidecar.toml";
constexpr const char* kPackagedState = "/var/lib/tikv-sidecar";

std::string FlagOf(const Setting& setting) { return "--" + std::string(setting.name); }

void DescribeSettings(CLI::App& app) {
  for (const Setting& setting : AllSettings()) {
    CLI::Option* option =
        setting.form == Setting::Form::kSwitch
            ? app.add_flag(FlagOf(setting))
            : app.add_option(FlagOf(setting))->type_name(std::string(setting.value_name));
    option->description(std::string(setting.help));
    if (setting.is_list() || setting.name == "admin") option->join(',');
  }
  app.add_option("--config")
      ->description("A TOML file, whose keys are the flags above")
      ->type_name("FILE");
  app.add_flag("--take-over")->description("Take the listeners of the sidecar that is running");
  app.add_flag("--reset-state")->description("Set the saved port map aside, and start afresh");
}

template <auto Parse>
CLI::Validator Checked() {
  return {[](const std::string& text) { return MessageOf(Parse(text).status()); }, ""};
}

// CLI11 would read 010 as octal, and -1 as a large number.
CLI::Option* AddNumber(CLI::App* app, const char* name, uint64_t& number, const char* help) {
  const auto read = [&number](std::string& text) {
    const bool valid = absl::SimpleAtoi(text, &number) && number > 0;
    return valid ? "" : "it must be a whole number above 0";
  };
  return app->add_option(name)->description(help)->type_name("N")->check(CLI::Validator(read, ""));
}

void DescribeCommands(CLI::App& app, OperatorCommand& command) {
  app.require_subcommand(0, 1);
  const auto add = [&](const char* word, Name name, const char* help) {
    CLI::App* added = app.add_subcommand(word, help)->fallthrough();
    added->footer(
        name == Name::kCheck || name == Name::kDoctor
            ? "It takes --config and every other flag of tikv-sidecar --help."
            : "It finds the running sidecar by --admin HOST[:PORT] or --config FILE. status and "
              "incidents take several, with commas between.");
    added->callback([&command, name] { command.name = name; });
    if (name != Name::kCheck) added->add_flag("--json", command.json, "Print JSON");
    return added;
  };
  add("check", Name::kCheck,
      "Print the settings that a start would use, or what is wrong with them");
  add("doctor", Name::kDoctor,
      "Check PD, the stores, the certificates and the ports from this host");
  add("status", Name::kStatus, "Show each store's state, since when and why");
  CLI::App* incidents = add("incidents", Name::kIncidents,
                            "Show each episode of a store or PD, and what clients suffered");
  AddNumber(incidents, "--store", command.store, "Only this store's");
  incidents
      ->add_option_function<std::string>(
          "--since",
          [&](const std::string& text) { command.since_unix_ms = values::PastTime(text).value(); },
          "Leave out those that ended before this time, or this long ago")
      ->type_name("TIME|DURATION")
      ->check(Checked<values::PastTime>());
  add("settings", Name::kSettings, "Show the running sidecar's settings, and where each came from");
  add("reload", Name::kReload,
      "Have the running sidecar read its config file, and wait for the outcome");

  CLI::App* explain =
      add("explain", Name::kExplain, "Show recent interventions with their evidence");
  AddNumber(explain, "--store", command.store, "Only this store's");
  AddNumber(explain, "--region", command.region, "Only this region's");
  AddNumber(explain, "--limit", command.limit, "How many of the latest (20)");

  CLI::App* pin = add("pin", Name::kPin, "Have a store avoided or trusted for a while");
  AddNumber(pin, "store", command.store, "The store's id")->required();
  pin->add_option_function<std::string>(
         "as", [&](const std::string& word) { command.pin = PinNamed(word).value(); },
         "avoided sends snapshot reads to followers; trusted stops all steering")
      ->type_name("avoided|trusted")
      ->transform(CLI::IsMember({"avoided", "trusted"}, CLI::ignore_case).description(""))
      ->required();
  pin->add_option("--for", command.pin_length, "How long, up to 24h")
      ->type_name("DURATION")
      ->check(Checked<ParsePinLength>())
      ->required();
  AddNumber(add("unpin", Name::kPin, "End a store's pin"), "store", command.store, "The store's id")
      ->required();

  // Newer versions of CLI11 refuse a positional that has the name of a flag, such as --mode.
  add("mode", Name::kMode, "Switch the running sidecar's mode")
      ->add_option_function<std::string>(
          "new-mode", [&](const std::string& word) { command.mode = values::ModeOf(word).value(); },
          "Whether to steer, only record, or only relay")
      ->type_name("enforce|observe|passthrough")
      ->check(Checked<values::ModeOf>())
      ->required();

  CLI::App* release = add("release", Name::kRelease,
                          "Send clients to the cluster itself, and wait until all have left");
  release
      ->add_option_function<std::string>(
          "--wait",
          [&](const std::string& text) { command.patience = ParseDuration(text).value(); },
          "How long to wait for them (2m)")
      ->type_name("DURATION")
      ->check(Checked<ParseDuration>());
  release->add_flag("--undo", command.undo, "Keep the clients that have not left yet");
}

// COMMAND;NAME;VALUE;TEXT for the command itself and each of its options. The manual and the
// shells' completions are made from it.
std::string Description(const CLI::App& app, const std::string& command) {
  std::string text =
      command.empty() ? "" : fmt::format(";{};;{}\n", command, app.get_description());
  for (const CLI::Option* option : app.get_options()) {
    if (option->get_group().empty() || (!command.empty() && option == app.get_help_ptr())) continue;
    text += fmt::format("{};{};{};{}\n", command, option->get_name(),
                        option->get_expected() == 0 ? "" : option->get_type_name(),
                        option->get_description());
  }
  for (const CLI::App* each : app.get_subcommands({})) text += Description(*each, each->get_name());
  return text;
}

// So that a command works as typed on a host with the package.
bool MeansPackagedService(const CLI::App& app, const OperatorCommand& command) {
  return command.name != Name::kRun && app.count("--config") == 0 &&
         app.count(command.asks_a_sidecar() ? "--admin" : "--pd") == 0 &&
         access(kPackagedConfig, R_OK) == 0;
}

absl::StatusOr<Options> OptionsOf(const CLI::App& app, OperatorCommand& command) {
  Options options = DefaultOptions();
  Origins origins;
  absl::Status status;
  const bool named = app.count("--config") > 0;
  if (named) {
    command.file = app["--config"]->as<std::string>();
  } else if (MeansPackagedService(app, command)) {
    command.file = kPackagedConfig;
    options.state_dir = kPackagedState;
  }
  if (named || !command.file.empty()) status = ApplyConfigFile(command.file, options, origins);
  // A slip in the file must not keep an operator from the sidecar that runs.
  if (command.name == Name::kReload || (command.asks_a_sidecar() && !named))
    command.file_status = std::exchange(status, {});
  for (const Setting& setting : AllSettings()) {
    const std::string flag = FlagOf(setting);
    if (app.count(flag) == 0 || (flag == "--admin" && command.asks_a_sidecar())) continue;
    status.Update(Apply(setting, TextsOf(setting, app[flag]->as<std::string>()), flag, options));
    origins[setting.name] = "flag";
  }
  options.reset_state = app.count("--reset-state") > 0;
  options.take_over = app.count("--take-over") > 0;
  options.shown = ShownSettings(options, origins);
  // The other commands only need to find the running sidecar.
  if (!command.asks_a_sidecar()) status.Update(Validate(options));
  if (!status.ok()) return status;
  return options;
}

absl::StatusOr<std::vector<Address>> AdminsOf(const CLI::App& app, Name name,
                                              const Options& options) {
  if (app.count("--admin") == 0) return std::vector{options.admin};
  auto admins = values::AdminAddresses(values::Items(app["--admin"]->as<std::string>(), ", \r\n"));
  if (!admins.ok()) return absl::InvalidArgumentError("--admin " + MessageOf(admins.status()));
  if (admins->size() > 1 && name != Name::kStatus && name != Name::kIncidents)
    return absl::InvalidArgumentError("only status and incidents take several --admin addresses");
  if (admins->size() > kMaxFleetHosts)
    return absl::InvalidArgumentError(
        fmt::format("--admin takes {} addresses at most", kMaxFleetHosts));
  return admins;
}

}  // namespace

absl::StatusOr<Invocation> ParseCommandLine(std::span<const char* const> arguments) {
  Invocation invocation;
  CLI::App app(kAbout, "tikv-sidecar");
  app.get_formatter()->column_width(32);
  app.set_version_flag("--version", "tikv-sidecar " + std::string(kVersion),
                       "Print the version and exit");
  DescribeSettings(app);
  DescribeCommands(app, invocation.command);
  app.add_flag("--describe")->group("");
  app.footer(kExamples);
  try {
    app.parse(static_cast<int>(arguments.size()), arguments.data());
    if (app.count("--describe") > 0) return Invocation{.text_to_print = Description(app, "")};
    absl::StatusOr<Options> options = OptionsOf(app, invocation.command);
    if (!options.ok()) return options.status();
    invocation.options = *std::move(options);
    if (invocation.command.name == Name::kCheck)
      invocation.text_to_print = invocation.options.ConfigText();
    if (!invocation.command.asks_a_sidecar()) return invocation;
    auto admins = AdminsOf(app, invocation.command.name, invocation.options);
    if (!admins.ok()) return admins.status();
    invocation.command.admins = *std::move(admins);
    return invocation;
  } catch (const CLI::CallForHelp&) {
    return Invocation{.text_to_print = app.help()};
  } catch (const CLI::CallForVersion& version) {
    return Invocation{.text_to_print = std::string(version.what()) + "\n"};
  } catch (const CLI::Error& error) {
    return absl::InvalidArgumentError(error.what());
  }
}

}  // namespace sidecar
