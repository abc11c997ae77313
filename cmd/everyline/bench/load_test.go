package bench

import (
	"fmt"
	"net/http"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"everyline/bot/github/standin"
	"everyline/bot/task"
	"everyline/ledger/ledgertest"
)

var tiny = size{"tiny", 10, 1}

// openPulls opens pull requests that each have a change of their own.
func (s *site) openPulls(n int) (numbers []int) {
	for i := range n {
		branch := fmt.Sprint("topic", i)
		must(s.repo.Commit(branch, "main", map[string]string{"topic.py": fmt.Sprintf("topic = %d\n", i)}))
		numbers = append(numbers, s.openPull(branch, "Written by its author."))
	}
	return numbers
}

// BenchmarkReceiver sends 300 signed review commands a second for ten seconds, each on a new connection, while the
// same server works on them. A delivery's time counts from when it was due. The goal is a p99 under 50 ms.
func BenchmarkReceiver(b *testing.B) {
	const rate, count = 300, 3000
	eachStore(b, func(b *testing.B, store string) {
		s := newSite(b, tiny)
		s.model.latency.Store(int64(2 * time.Second))
		pulls := s.openPulls(32)
		// The sender must not queue behind the stand-in, which shares its process.
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(32))
		var times []time.Duration
		for b.Loop() {
			server := s.serve(b, store)
			s.hub.SetWebhook("")
			// The stand-in sends under a lock that it also holds while it runs git, so it only prepares them.
			deliveries := make([]*http.Request, count)
			for i := range deliveries {
				deliveries[i] = must(s.hub.Request(server.webhook, must(s.repo.Comment(pulls[i%len(pulls)], standin.Maintainer, "agent:review --fresh"))))
			}
			taken, began := make([]time.Duration, count), time.Now()
			var sending sync.WaitGroup
			for i, delivery := range deliveries {
				due := began.Add(time.Duration(i) * time.Second / rate)
				time.Sleep(time.Until(due))
				sending.Go(func() {
					if answer, err := http.DefaultClient.Do(delivery); err != nil || answer.Body.Close() != nil || answer.StatusCode != http.StatusAccepted {
						b.Errorf("a delivery ended in %v, %v", answer, err)
					}
					taken[i] = time.Since(due)
				})
			}
			sending.Wait()
			server.stop()
			times = append(times, taken...)
		}
		slices.Sort(times)
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(times[len(times)/2].Seconds()*1000, "p50-ms")
		b.ReportMetric(times[len(times)*99/100].Seconds()*1000, "p99-ms")
	})
}

// BenchmarkThreeServers gives one server, and then three that share only Redis, a backlog of 144 reviews. Each server
// may have four requests at a model that takes a second. The goal is 2.5 times as fast.
func BenchmarkThreeServers(b *testing.B) {
	program()
	drain := func(servers int) time.Duration {
		s := newSite(b, tiny)
		s.model.latency.Store(int64(time.Second))
		pulls, store := s.openPulls(144), durableRedis(b)
		for range servers {
			defer s.serve(b, store, "EVERYLINE_MODEL_CONCURRENCY=4").stop()
		}
		began := time.Now()
		s.await(b, len(pulls), task.KindReview, func() {
			for _, number := range pulls {
				s.say(number, "agent:review")
			}
		})
		return time.Since(began)
	}
	var one, three time.Duration
	for b.Loop() {
		one, three = one+drain(1), three+drain(3)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(one.Seconds()/float64(b.N), "one-s")
	b.ReportMetric(one.Seconds()/three.Seconds(), "times-as-fast")
}

// BenchmarkIdle leaves a server alone for a little over one round of its upkeep. Redis counts the commands, those inside scripts too.
func BenchmarkIdle(b *testing.B) {
	const wait = 315 * time.Second
	program()
	url := ledgertest.RedisURL(b)
	client := redis.NewClient(must(redis.ParseURL(url)))
	defer client.Close()
	commands := func() float64 {
		return must(strconv.ParseFloat(regexp.MustCompile(`total_commands_processed:(\d+)`).FindStringSubmatch(must(client.Info(b.Context(), "stats").Result()))[1], 64))
	}
	s := newSite(b, tiny)
	onSQLite, onRedis := s.serve(b), s.serve(b, "REDIS_URL="+url)
	time.Sleep(3 * time.Second)
	before := commands()
	for b.Loop() {
		time.Sleep(wait)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric((commands()-before-1)/b.Elapsed().Hours()*24, "commands/day")
	b.ReportMetric(onSQLite.residentMiB(b), "sqlite-MiB")
	b.ReportMetric(onRedis.residentMiB(b), "redis-MiB")
}

// BenchmarkMemory has one server review 2,000 times, 20 at once, and reads its memory after each 500.
func BenchmarkMemory(b *testing.B) {
	eachStore(b, func(b *testing.B, store string) {
		s := newSite(b, tiny)
		pulls, server := s.openPulls(40), s.serve(b, store)
		for b.Loop() {
			for done := 0; done < 2000; {
				s.await(b, 20, task.KindReview, func() {
					for range 20 {
						s.say(pulls[done%len(pulls)], "agent:review --fresh")
						done++
					}
				})
				if done%500 == 0 {
					b.ReportMetric(server.residentMiB(b), fmt.Sprint("MiB@", done))
				}
			}
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(2000*float64(b.N)/b.Elapsed().Seconds(), "reviews/s")
	})
}
