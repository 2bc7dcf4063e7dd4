#include <gmock/gmock.h>

#include <fstream>
#include <sstream>

#include "conf/command_line.h"
#include "conf/config_file.h"
#include "conf/settings.h"

namespace sidecar {
namespace {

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
    ASSERT_TRUE(ApplyConfigText(text, "f", options).ok()) << text;
    EXPECT_THAT(options.pd, ElementsAre(Address{"a", 1}, Address{"b", 2}));
  }
}

TEST(ConfigFile, AnErrorNamesTheLineAndTheCause) {
  for (const auto& [text, cause] :
       {std::pair{"\nstate_dir = 'x'",
                  R"(f:2: unknown key "state_dir"; did you mean "state-dir"?)"},
        {"mode = true", "f:1: mode must be text"},
        {"workers = 0", "from 1 to 64"},
        {"listen = '0.0.0.0:1'", "one that they can dial"},
        {"\n\npd = a:1", "f:3: not valid TOML"},
        {"mode = 'observe'\nmode = 'enforce'", "f:2: not valid TOML"}}) {
    Options options;
    EXPECT_THAT(std::string(ApplyConfigText(text, "f", options).message()), HasSubstr(cause));
  }
}

TEST(ConfigFile, ARelativeStateDirectoryIsBesideTheFile) {
  Options options;
  ASSERT_TRUE(ApplyConfigText("state-dir = 'state'", "/etc/x/f.toml", options).ok());
  EXPECT_EQ(options.state_dir, "/etc/x/state");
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
  ASSERT_TRUE(ApplyConfigText(text, "f", options).ok()) << text;
  EXPECT_EQ(ConfigTextOf(options), text);
  EXPECT_EQ(options.state_dir, "/it's");
}

TEST(CommandLine, TheSidecarIsNotItsOwnPd) {
  EXPECT_THAT(Parse({"--pd", "localhost:12379"}).status().ToString(), HasSubstr("own --listen"));
}

TEST(Docs, DescribeEverySetting) {
  std::ostringstream page;
  page << std::ifstream(SIDECAR_SOURCE_DIR "/docs/configuration.md").rdbuf();
  for (const Setting& setting : AllSettings()) {
    EXPECT_NE(page.str().find("`--" + std::string(setting.name) + "`"), std::string::npos)
        << setting.name;
  }
}

}  // namespace
}  // namespace sidecar
