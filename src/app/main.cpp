#include <csignal>
#include <span>

#include <CLI/CLI.hpp>

#include "app/commands.hpp"
#include "backend/backend.hpp"
#include "base/build.hpp"
#include "base/ranges.hpp"
#include "base/text.hpp"
#include "experiment/places.hpp"
#include "parallel/stop.hpp"

namespace dxrun {
namespace {

std::string shell_words(std::span<char* const> words) {
  std::vector<std::string> quoted;
  for (const std::string word : words) {
    const bool plain =
        !word.empty() && word.find_first_of(" \t\n\"'{}[]()$*?;&|<>\\`#~") == std::string::npos;
    quoted.push_back(plain ? word : "'" + join(split(word, '\''), "'\\''") + "'");
  }
  return join(quoted, " ");
}

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "dxrun " + std::string{build().version} + " (" +
                                           std::string{build().commit} + ")");
    app_.require_subcommand(0, 1);
    app_.footer("Run on many ranks with: mpirun -n 64 dxrun EXPERIMENT.toml");
    experiment_options(app_);
    output_flags(app_);

    experiment_options(*collective(
        "check", "Validate an experiment, list its trials and estimate its cost", check_command));

    auto* gate =
        collective("gate", "Test whether a copy of a model behaves like it, for CI", gate_command);
    gate->add_option("REFERENCE", arguments_.reference, "The original's ONNX file")->required();
    gate->add_option("CANDIDATE", arguments_.candidate, "That of the copy")->required();
    gate->add_option("INPUTS", arguments_.subject, kInputsHelp)->required();
    reading_options(*gate);
    gate->add_flag("--no-search", arguments_.no_search, "Compare only real and corrupted inputs");
    out_option(*gate);
    settings_option(*gate);
    output_flags(*gate);

    auto* show = on_result("show", "Print a result's tables", show_command);
    show->add_option("--table", arguments_.table,
                     "A study's table, or a standard one such as trials or coverage");
    format_option(*show);

    auto* measure =
        collective("measure", "Score a result's findings by other criteria, with no new search",
                   measure_command);
    measure->add_option("RESULT", arguments_.subject, "A result file")->required();
    run_options(*measure);
    output_flags(*measure);
    python_flag(*measure);

    auto* replay = on_result("replay", "Run every confirmed finding again", replay_command);
    auto* against = replay->add_option("--against", arguments_.against,
                                       "An ONNX file: which findings does this new model fix?");
    replay
        ->add_option("--replace", arguments_.replaced,
                     "The model whose place it takes (default: the last)")
        ->needs(against);
    settings_option(*replay)->needs(against);
    format_option(*replay)->needs(against);
    python_flag(*replay);
    backend_option(*replay);
    device_option(*replay);

    auto* save =
        on_result("export", "Save findings as PNG, CSV or .npy, with a manifest", export_command);
    save->add_option("DIR", arguments_.out, "A new or empty folder")->required();
    save->add_flag("--force", arguments_.force, "Write into a folder that is not empty");

    auto* inspect = on_domain("inspect", "Describe a domain's models", inspect_command);
    backend_option(*inspect);
    format_option(*inspect);

    auto* neurons = on_domain("activations", "Save the models' neurons on the test inputs",
                              activations_command);
    neurons->add_option("--out", arguments_.out, "A new or empty folder")->required();
    neurons->add_option("--count", arguments_.count, "Only the first so many inputs")
        ->check(CLI::PositiveNumber);
    neurons->add_option("--neurons", arguments_.neurons, "As an experiment's key, in inline TOML");
    backend_option(*neurons);
    format_option(*neurons);

    auto* train = on_domain("train", "Train a domain's models by its recipe", train_command);
    train->add_option("--out", arguments_.out, "A folder for copies of the weight files");
    device_option(*train);
    stop_options(*train);
    train->add_flag("--onnx", arguments_.onnx, "Write those copies as ONNX files");
    train->add_flag("--force", arguments_.force, "Replace weight files in that folder");

    auto* init = alone("init", "Write an experiment for your own models and inputs", init_command);
    init->add_option("--models", arguments_.names, "One or more ONNX files")->required();
    init->add_option("--inputs", arguments_.subject, kInputsHelp)->required();
    reading_options(*init);
    init->add_flag("--gate", arguments_.gate, "Test the other models against the first, for CI");
    settings_option(*init);
    init->add_option("--out", arguments_.out, "Default: experiment.toml");
    init->add_flag("--force", arguments_.force, "Replace that file");
    init->add_option("--format", arguments_.format,
                     "json prints the experiment, and writes no file")
        ->check(CLI::IsMember({"text", "json"}));

    alone("list", "List every plug-in with its options and defaults", list_command);
    alone("tabulate", "Serve dxreport", tabulate_command)
        ->group("")
        ->add_option("TASK", arguments_.subject);
    alone("fetch", "Download public data or weights, by checksum", fetch_command)
        ->add_option("NAME", arguments_.names, "Such as mnist and deepxplore-mnist");
  }

  int run(int argc, char** argv) {
    arguments_.command_line = shell_words({argv, argv + argc});
    try {
      app_.parse(argc, argv);
    } catch (const CLI::Success& request) {
      return app_.exit(request);
    } catch (const CLI::ParseError& error) {
      return refuse(mistaken_command().value_or(std::string{error.what()} + "; see dxrun --help"));
    }
    if (command_) {
      for (const auto* option : app_.get_options()) {
        if (option->count() > 0)
          return refuse(option->get_name() + " stands before the command, which comes first");
      }
      return command_();
    }
    if (arguments_.subject.empty())
      return refuse("name an experiment file or a command; see dxrun --help");
    if (const auto problem = mistaken_command()) return refuse(*problem);
    return run_on_all_ranks(
        [&](const Communicator& world) { return run_command(world, arguments_); });
  }

 private:
  using Alone = int (*)(const Arguments&);
  using Collective = int (*)(const Communicator&, const Arguments&);

  static constexpr const char* kInputsHelp = "A folder of images, or a CSV, .npy or IDX file";

  static int refuse(const std::string& problem) {
    return run_on_all_ranks([&](const Communicator&) -> int { throw Refusal{problem}; });
  }

  std::optional<std::string> mistaken_command() const {
    const auto& word = arguments_.subject;
    if (!app_.get_subcommands().empty() || word.empty() || is_present(find_experiment(word)) ||
        word.find_first_of("./") != std::string::npos) {
      return std::nullopt;
    }
    auto names = to_vector(app_.get_subcommands({}), &CLI::App::get_name);
    if (const auto shipped = nearest_word(word, shipped_experiments());
        shipped && !nearest_word(word, names))
      names = {*shipped};
    return "\"" + word + "\" is neither a file nor a command; " + suggest(word, names);
  }

  CLI::App* alone(const std::string& name, const std::string& help, Alone command) {
    return app_.add_subcommand(name, help)->callback([this, command] {
      command_ = [this, command] { return run_alone([&] { return command(arguments_); }); };
    });
  }

  CLI::App* collective(const std::string& name, const std::string& help, Collective command) {
    return app_.add_subcommand(name, help)->callback([this, command] {
      command_ = [this, command] {
        return run_on_all_ranks(
            [&](const Communicator& world) { return command(world, arguments_); });
      };
    });
  }

  CLI::App* on_result(const std::string& name, const std::string& help, Alone command) {
    auto* app = alone(name, help, command);
    app->add_option("RESULT", arguments_.subject, "A result file")->required();
    return app;
  }

  CLI::App* on_domain(const std::string& name, const std::string& help, Collective command) {
    auto* app = collective(name, help, command);
    app->add_option("DOMAIN", arguments_.subject,
                    "A name in configs/, or the file of a domain or an experiment")
        ->required();
    settings_option(*app);
    return app;
  }

  void backend_option(CLI::App& app) {
    app.add_option("--backend", arguments_.backend)->check(CLI::IsMember(backend_choices()));
  }

  void python_flag(CLI::App& app) {
    app.add_flag("--run-python", arguments_.run_python,
                 "Run the Python files that the result names");
  }

  void device_option(CLI::App& app) {
    app.add_option("--device", arguments_.device)->check(CLI::IsMember({"cpu", "cuda"}));
  }

  CLI::Option* format_option(CLI::App& app) {
    return app.add_option("--format", arguments_.format)
        ->check(CLI::IsMember({"text", "csv", "markdown", "latex", "json", "junit"}));
  }

  CLI::Option* settings_option(CLI::App& app) {
    return app
        .add_option("--set", arguments_.settings, "KEY=VALUE, where VALUE is TOML or a bare word")
        ->allow_extra_args(false);
  }

  void experiment_options(CLI::App& app) {
    app.add_option("EXPERIMENT", arguments_.subject, "An experiment file")->required(&app != &app_);
    run_options(app);
  }

  void output_flags(CLI::App& app) {
    app.add_flag("--force", arguments_.force, "Replace an output that exists");
    app.add_flag("--quiet", arguments_.quiet, "Show no progress");
    stop_options(app);
  }

  static void stop_options(CLI::App& app) {
    app.add_option_function<std::string>(
        "--time-limit",
        [](const std::string& text) {
          const auto seconds = parse_duration(text);
          if (!seconds)
            throw CLI::ValidationError{"--time-limit " + text,
                                       "must be a length of time, as in 90s, 30m or 2h"};
          stop_after(*seconds);
        },
        "Stop at the first safe point after so long, with exit status 75");
    app.add_option_function<std::string>(
        "--stop-file", [](const std::string& file) { stop_on_file(file); },
        "Stop likewise once this file exists. Any early stop writes \"unfinished\" into it");
  }

  void reading_options(CLI::App& app) {
    app.add_option("--label", arguments_.label, "The column that holds the labels");
    app.add_option("--labels", arguments_.labels, "A CSV, .npy or IDX file of labels");
    app.add_option("--mean", arguments_.mean,
                   "What is taken off an input: one number, or one a channel")
        ->delimiter(',');
    app.add_option("--std", arguments_.deviation, "What it is then divided by")->delimiter(',');
  }

  void out_option(CLI::App& app) {
    app.add_option("--out", arguments_.out, "The result file (default: results/NAME-IDENTITY.h5)");
  }

  void run_options(CLI::App& app) {
    out_option(app);
    settings_option(app);
    backend_option(app);
    device_option(app);
    app.add_flag("--strict", arguments_.strict,
                 "Refuse stand-ins, and published weights that were altered");
  }

  CLI::App app_{"Tests neural networks by coverage-guided search.", "dxrun"};
  Arguments arguments_;
  std::function<int()> command_;
};

// The loader calls this before it starts the libraries, of which MPI's may take half a second.
// Until then SIGUSR1 would kill the program.
[[gnu::used, gnu::section(".preinit_array")]] void (*first_of_all)() = stop_on_signal;

}  // namespace
}  // namespace dxrun

int main(int argc, char** argv) {
  std::signal(SIGXFSZ, SIG_IGN);  // a file size limit then fails the write, which names the file
  return dxrun::run_alone([&] { return dxrun::CommandLine{}.run(argc, argv); });
}
