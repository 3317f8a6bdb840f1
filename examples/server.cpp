// A server of text embeddings. Each line of its input is a request: token numbers, as a BERT-like
// encoder takes them. Several threads share one session, and a request that misses its deadline is
// cancelled. Each answer is a line: the request's number, and then the mean of its tokens' vectors.
//
//     server MODEL.onnx THREADS DEADLINE_MS < requests.txt
#include <chrono>
#include <future>
#include <iostream>
#include <iterator>
#include <mutex>
#include <sstream>
#include <thread>
#include <tilework.hpp>

namespace {

std::string embed(const tw::Session& session, const std::string& request,
                  const std::atomic<bool>& cancel) {
  std::istringstream words(request);
  std::vector<int64_t> tokens;
  for (int64_t token = 0; words >> token;) tokens.push_back(token);
  if (!words.eof() || tokens.empty()) throw std::invalid_argument("expected token numbers");

  const tw::Shape shape{1, std::ssize(tokens)}, repeated{0, 0};
  const int64_t zero = 0, one = 1;
  std::vector<tw::Feed> feeds;
  for (const tw::Terminal& input : session.inputs()) {
    if (input.name == "input_ids") {
      feeds.emplace_back(input.name, tw::View(tokens.data(), shape));
    } else {
      const int64_t* const value = input.name == "attention_mask" ? &one : &zero;
      feeds.emplace_back(input.name, tw::View(value, shape, repeated));
    }
  }
  const auto outputs =
      session.run(feeds, {.outputs = std::vector{session.outputs()[0].name}, .cancel = &cancel});
  const tw::Tensor mean = tw::reduce_mean(outputs[0], {1});
  std::ostringstream answer;
  std::ranges::copy(mean.values<float>(), std::ostream_iterator<float>(answer, " "));
  return answer.str();
}

std::string answer(const tw::Session& session, const std::string& request,
                   std::chrono::milliseconds deadline) try {
  std::atomic<bool> cancel = false;
  auto result = std::async(std::launch::async, [&] { return embed(session, request, cancel); });
  if (result.wait_for(deadline) == std::future_status::timeout) cancel = true;
  return result.get();
} catch (const std::exception& error) {
  return std::string("error: ") + error.what();
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 4) throw std::invalid_argument("Usage: server MODEL.onnx THREADS DEADLINE_MS");
  // With many requests at once, a core for each gets the most done.
  const tw::Session session(argv[1], {.threads = 1});
  const std::chrono::milliseconds deadline(std::stoi(argv[3]));
  std::mutex reading, writing;
  int64_t requests = 0;
  const auto serve = [&] {
    for (std::string request;;) {
      std::unique_lock lock(reading);
      if (!std::getline(std::cin, request)) return;
      const int64_t number = requests++;
      lock.unlock();
      const std::string text = answer(session, request, deadline);
      const std::scoped_lock line(writing);
      std::cout << number << ' ' << text << '\n' << std::flush;
    }
  };
  std::cin.tie(nullptr);
  std::vector<std::thread> threads(std::clamp(std::stoi(argv[2]), 1, 256));
  for (std::thread& thread : threads) thread = std::thread(serve);
  for (std::thread& thread : threads) thread.join();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
