#include <gmock/gmock.h>

#include <fstream>
#include <sstream>

#include "conf/command_line.h"
#include "conf/config_file.h"
#include "conf/settings.h"
#include "proxy/units.h"

namespace sidecar {
namespace {

absl::Status Read(std::string_view text, const std::filesystem::path& path, Options& options) {
  Origins origins;
  return ApplyConfigText(text, path, options, origins);
}

std::string Printed(Options options) {
  options.shown = ShownSettings(options, {});
  return options.ConfigText();
}

using testing::ElementsAre;
using testing::HasSubstr;

constexpr const char* kExample = SIDECAR_SOURCE_DIR "/conf/tikv-sidecar.toml";

absl::StatusOr<Invocation> Parse(std::vector<const char*> arguments) {
  arguments.insert(arguments.begin(), "tikv-sidecar");
  return ParseCommandLine(arguments);
}

TEST(ConfigFile, WorksAsPeopleSaveIt) {
  for (const char* text : {"pd = ['a:1', 'http://b:2/']", "\xEF\xBB\xBFpd = \"a:1,b:2\"\r\n",
                           "pd = ' HTTP://A:1 , b:2, '", "pd = ['a:1,b:2', 'a:1']"}) {
    Options options;
    ASSERT_TRUE(Read(text, "f", options).ok()) << text;
    EXPECT_THAT(options.pd, ElementsAre(Address{"a", 1}, Address{"b", 2}));
  }
}

TEST(ConfigFile, AnErrorNamesTheLineAndTheCause) {
  for (const auto& [text, cause] :
       {std::pair{"\nstate_dir = 'x'",
                  R"(f:2: unknown key "state_dir"; did you mean "state-dir"?)"},
        {"mode = true", "f:1: mode must be text"},
        {"workers = 0", "from 1 to 64"},
        {"[security]\nca-path = 'x'", R"(did you mean "ca" at the top level?)"},
        {"listen_crt = 'x'", R"(did you mean "listen-cert"?)"},
        {"[address-map]\na = 'b'\nmode = 'observe'", "move the table to the end"},
        {"address-map = ['a:1=b']", "a port on both sides"},
        {"cert-allowed-cn = ['a', ' ']", "a name is empty"},
        {"drain-timeout = 15", "with its units"},
        {"\n\npd = a:1", "f:3: not valid TOML"},
        {"mode = 'observe'\nmode = 'enforce'", "f:2: not valid TOML"}}) {
    Options options;
    EXPECT_THAT(std::string(Read(text, "f", options).message()), HasSubstr(cause));
  }
}

TEST(ConfigFile, ARelativeStateDirectoryIsBesideTheFile) {
  Options options;
  ASSERT_TRUE(Read("state-dir = 'state'", "/etc/x/f.toml", options).ok());
  EXPECT_EQ(options.state_dir, "/etc/x/state");
}

TEST(ConfigFile, ANameInAListMayHoldAComma) {
  Options options{.pd = {{"a", 1}}, .state_dir = "/state"};
  ASSERT_TRUE(Read("cert-allowed-cn = ['Acme, Inc.', 'b']", "f", options).ok());
  ASSERT_TRUE(Read(Printed(options), "f", options).ok());
  EXPECT_THAT(options.tls.allowed_names.common, ElementsAre("Acme, Inc.", "b"));
}

TEST(CommandLine, AFlagWinsOverTheFile) {
  EXPECT_THAT(Parse({"--config", kExample}).value().options.pd,
              ElementsAre(Address{"127.0.0.1", 2379}));
  const Options options =
      Parse({"--pd", "a:1", "--config", kExample, "--pd=b:2", "--mode", "Observe"}).value().options;
  EXPECT_THAT(options.pd, ElementsAre(Address{"a", 1}, Address{"b", 2}));
  EXPECT_EQ(options.mode, Mode::kObserve);
}

TEST(CommandLine, CheckPrintsAFileThatMeansTheSame) {
  const std::string text =
      Parse({"check", "--pd", "[::1]:1,b:2", "--state-dir", "/it's"}).value().text_to_print;
  Options options;
  ASSERT_TRUE(Read(text, "f", options).ok()) << text;
  EXPECT_EQ(Printed(options), text);
  EXPECT_EQ(options.state_dir, "/it's");
}

TEST(CommandLine, TheSidecarIsNotItsOwnPd) {
  EXPECT_THAT(Parse({"--pd", "localhost:12379"}).status().ToString(), HasSubstr("own --listen"));
}

TEST(CommandLine, OtherHostsAreNotLetInByAccident) {
  EXPECT_THAT(Parse({"--pd", "a:1", "--listen", "0.0.0.0:1"}).status().ToString(),
              HasSubstr("one that they can dial"));
  EXPECT_THAT(Parse({"--pd", "a:1", "--listen", "192.0.2.1:1"}).status().ToString(),
              HasSubstr("--insecure-remote-clients"));
  EXPECT_TRUE(Parse({"--pd", "a:1", "--listen", "192.0.2.1:1", "--insecure-remote-clients"}).ok());
  EXPECT_FALSE(
      Parse({"--pd", "a:1", "--listen", "192.0.2.1:1", "--insecure-remote-clients=false"}).ok());
}

TEST(Units, AreReadAsTikvReadsThem) {
  EXPECT_EQ(ParseDuration("1h 30m").value(), 90min);
  EXPECT_EQ(ParseDuration("1.5S").value(), 1500ms);
  EXPECT_EQ(DurationText(ParseDuration("1d2h3m4s5ms").value()), "1d2h3m4s5ms");
  for (const char* text : {"", "5", "s", "d", "1d5", "inf", "-1s", "1e3s", "9999d", "1..5s"}) {
    EXPECT_FALSE(ParseDuration(text).ok()) << text;
  }
  for (const char* text : {"1536KB", "1.5 MiB", "1.5m", "1572864", "1572864B"}) {
    EXPECT_EQ(SizeText(ParseSize(text).value()), "1536KiB") << text;
  }
  for (const char* text : {"", "MB", "1Mi", "1MBs", "1MB1KB", "-1", "99999999TB"}) {
    EXPECT_FALSE(ParseSize(text).ok()) << text;
  }
}

TEST(AddressMap, AnEntryWithThePortWins) {
  Options options;
  ASSERT_TRUE(Read("[address-map]\nA = '[::1]'\n'a:2' = 'b:3'", "f", options).ok());
  EXPECT_EQ(options.address_map.Apply({"a", 1}), (Address{"::1", 1}));
  EXPECT_EQ(options.address_map.Apply({"a", 2}), (Address{"b", 3}));
  EXPECT_EQ(options.address_map.Apply({"b", 2}), (Address{"b", 2}));
}

TEST(Docs, DescribeEverySetting) {
  std::ostringstream page;
  page << std::ifstream(SIDECAR_SOURCE_DIR "/docs/operators/configuration.md").rdbuf();
  for (const Setting& setting : AllSettings()) {
    EXPECT_NE(page.str().find("`--" + std::string(setting.name) + "`"), std::string::npos)
        << setting.name;
  }
}

}  // namespace
}  // namespace sidecar
