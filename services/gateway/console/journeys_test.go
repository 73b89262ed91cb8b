package console_test

import (
	"path"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/internal/server/stack"
	"github.com/writ/writ/internal/testing/pgtest"
)

// journeys are the tests in a browser that run on each database. Each has a scope of its own on a shared server.
var journeys = []func(desk){
	aPersonSignsInApprovesAndRejects,
	twoTabsApproveOnce,
	markupAndHiddenCharactersAreShownAsText,
	rightToLeftLettersDoNotReorderWhatIsAroundThem,
	aPlansTargetsAreShownAsCarefullyAsArguments,
	aClickAsThePageAppearsDecidesNothing,
	moreAndPlansSayWhatTheyCover,

	theRightRequestAndTheInjectedOneReadDifferently,
	aRefundShowsItsShareOfEachBudgetAndItsEarlierRuns,
	anEditIsShownAsADifference,
	aRejectionSaysWhatItDid,
	someoneWhoMayNotDecideLearnsWhatIsNeeded,
	aStandingGrantShowsWhatIsLeftAndCanBeWithdrawn,
	aPlanClosesTheRequestThatItCoversAndSaysWhenItLapses,
	inboxRowsTellCallsApartAndAreAllCounted,

	signingInByLinkLeadsToThePageThatWasWanted,
	doubleClicksAndBackDoNoHarm,
	eachTabKeepsItsOwnPerson,
	oneSignInSwitchesBetweenItsScopes,
	anUpdateKeepsTheSelectionTheFocusAndTyping,

	anAuditorGoesFromAnAlertToTheCauseAndEndsTheThread,
	theOverviewShowsWhatIsLive,
	oneStepSuspendsOrRevokes,
	aThreadShowsWhatEachTicketAllowedAndSpent,
	aLongThreadStaysLiveAndItsEvidenceCanBeReached,
	aDecisionsPageNeverContradictsTheLog,
	searchTakesWhatPeopleTypeAndPagesBothWays,
	thePolicyAndItsChangesCanBeRead,
}

func TestInABrowser(t *testing.T) {
	findChromium(t)
	loadAxe(t)
	pgtest.EachEngine(t, func(t *testing.T, source sqldb.Source) {
		server, _ := newDeskWith(t, stack.Config{Database: source.URL})
		for _, journey := range journeys {
			name := strings.TrimPrefix(path.Ext(runtime.FuncForPC(reflect.ValueOf(journey).Pointer()).Name()), ".")
			t.Run(name, func(t *testing.T) { journey(desk{server.NewScope(t, policy), t, source.URL == ""}) })
		}
	})
}
