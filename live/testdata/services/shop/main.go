// Command shop is a small service, written with ordinary drivers, that has one flaw or its fix.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/twmb/franz-go/pkg/kgo"
)

const pollInterval = 50 * time.Millisecond

var ctx = context.Background()

var keepsRows = flag.Bool("keep", false, "never delete from the outbox, and so send all of it repeatedly")

type shop struct {
	db    *pgxpool.Pool
	kafka *kgo.Client
	// When the handler sends an order's event, if it does.
	sendsInTransaction, sendsAfterCommit bool
}

// designs start a relay, with its flaw or its fix.
var designs = map[string]func(s *shop, isFixed bool){
	"id-cursor": func(s *shop, isFixed bool) { go pollForever(selectRelay(isFixed, s.drain, s.followCursor)) },
	"confirm-on-receive": func(s *shop, isFixed bool) {
		s.createSlot()
		go pollForever(func() error { return s.followLog(isFixed) })
	},
	"unawaited-send": func(s *shop, isFixed bool) { go pollForever(selectRelay(isFixed, s.drain, s.drainWithoutWaiting)) },
	"resend-at-start": func(s *shop, isFixed bool) {
		s.sendsAfterCommit = true
		exitOnError(s.drain())
		if isFixed {
			time.AfterFunc(pollInterval, func() { pollForever(s.drain) })
		}
	},
	"publish-before-rollback": func(s *shop, isFixed bool) {
		s.sendsInTransaction = !isFixed
		if isFixed {
			go pollForever(s.drain)
		}
	},
}

func main() {
	flaw := flag.String("flaw", "", "a design, with its flaw")
	fix := flag.String("fix", "", "a design, with its fix")
	truncate := flag.Bool("truncate", false, "empty the tables at the start")
	crash := flag.Duration("crash", 0, "exit after this long")
	bypassProxy := flag.Bool("bypass-proxy", false, "ask the database for its own port, and connect there")
	order := flag.String("order", "", "be a client instead: post the customer and the note that follow to this URL")
	flag.Parse()
	if *order != "" {
		postOrder(*order, flag.Arg(0), flag.Arg(1))
		return
	}
	design := designs[*flaw+*fix]
	if design == nil {
		log.Fatal("name one design, with -flaw or -fix")
	}

	s := connect(*bypassProxy)
	if *truncate {
		_, err := s.db.Exec(ctx, `TRUNCATE orders, outbox`)
		exitOnError(err)
	}
	if *crash > 0 {
		time.AfterFunc(*crash, func() { log.Fatal("injected crash") })
	}
	design(s, *fix != "")
	http.HandleFunc("POST /orders", s.placeOrder)
	http.HandleFunc("POST /login", login)
	http.HandleFunc("POST /customers", s.addCustomer)
	log.Print("listening")
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Getenv("PORT"), nil))
}

func connect(bypassProxy bool) *shop {
	db, err := pgxpool.New(ctx, os.Getenv("DATABASE_URL"))
	exitOnError(err)
	exitOnError(db.Ping(ctx))
	if bypassProxy {
		var port int
		exitOnError(db.QueryRow(ctx, `SELECT inet_server_port()`).Scan(&port))
		db, err = pgxpool.New(ctx, fmt.Sprintf("%s&port=%d", os.Getenv("DATABASE_URL"), port))
		exitOnError(err)
	}
	kafka, err := kgo.NewClient(kgo.SeedBrokers(os.Getenv("KAFKA")), kgo.MetadataMinAge(pollInterval),
		kgo.RetryBackoffFn(func(int) time.Duration { return pollInterval }))
	exitOnError(err)
	return &shop{db: db, kafka: kafka}
}

func pollForever(work func() error) {
	for ; ; time.Sleep(pollInterval) {
		if err := work(); err != nil {
			log.Print(err)
		}
	}
}

func selectRelay(isFixed bool, fix, flaw func() error) func() error {
	if isFixed {
		return fix
	}
	return flaw
}

func exitOnError(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
