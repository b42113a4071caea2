"""The private names of asv that a command reaches only once it is under way."""

import pkgutil

NAMES = {
    "asv.benchmarks": "Benchmarks.save Benchmarks.benchmark_selection",
    "asv.build_cache": "BuildCache._get_cache_contents BuildCache._remove_cache_dir",
    "asv.commands.compare": "unroll_result _is_result_better",
    "asv.commands.run": "Results run_benchmarks",
    "asv.commands.setup": "Setup.perform_setup",
    "asv.environment": "log get_environments EnvironmentUnavailable Environment._build_project "
    "Environment._set_build_dirs Environment._set_installed_commit_hash "
    "Environment._uninstall_project Environment.checkout_project",
    "asv.graph": "Graph.get_data Graph.get_steps GraphSet.get_graph_group GraphSet.get_params",
    "asv.plugins.regressions": "Regressions._save Regressions._save_feed",
    "asv.results": "iter_results_paths Results.load_data Results.update_to_2",
    "asv.runner": "BENCHMARK_RUN_SCRIPT _run_benchmark_single_param format_benchmark_result",
    "asv.util": "subprocess",
}


def missing_names() -> list[str]:
    missing = []
    for module, names in NAMES.items():
        for name in names.split():
            try:
                pkgutil.resolve_name(f"{module}:{name}")
            except (AttributeError, ImportError):
                missing.append(f"{module}.{name}")
    return missing
